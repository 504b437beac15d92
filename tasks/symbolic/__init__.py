"""The numeric, string and set domains."""
