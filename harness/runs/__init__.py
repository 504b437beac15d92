"""Planning, running and storing a run."""
