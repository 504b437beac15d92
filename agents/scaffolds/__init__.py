"""Ways of managing what an agent remembers."""
