"""Run a student's cells and answer a check's requests. It reports values, and never compares or scores them."""
