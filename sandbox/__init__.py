"""Trees, the file tools, the virtual and Docker backends, and replay."""
