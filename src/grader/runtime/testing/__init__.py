"""Run an author's test inside the submission's process, where it means exactly what it does in Jupyter or pytest."""
