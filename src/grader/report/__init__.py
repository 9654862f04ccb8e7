"""Render a Result as plain text, terminal output, HTML or PDF."""
