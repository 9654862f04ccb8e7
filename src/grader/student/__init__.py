"""Implement the student's commands: start an exercise, and check a submission from a terminal or a notebook."""
