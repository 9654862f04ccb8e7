"""Analyze a submission beyond its variables: answers that are only printed, and answers taken from a library."""
