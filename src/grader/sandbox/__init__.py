"""Run a submission in a separate, confined process, and return plain data."""
