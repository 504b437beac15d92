"""What calls cost, and keeping a run within its budget."""
