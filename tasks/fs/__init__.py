"""The file-system domain."""
