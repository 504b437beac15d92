"""What a user asks for: suites, grids, and flags laid over them."""
