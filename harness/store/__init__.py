"""What is stored: run folders, episode files and bundles."""
