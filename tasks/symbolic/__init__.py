"""The numeric, string and set domains: operators that are defined by example."""
