"""Prepare official grading: generate the secret variants and hidden data, and revalidate the references."""
