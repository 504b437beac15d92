"""The trace task: a trajectory of file operations, and requests about where files have been."""
