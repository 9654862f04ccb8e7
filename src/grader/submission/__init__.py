"""Read a submitted file or archive, and extract its code cells."""
