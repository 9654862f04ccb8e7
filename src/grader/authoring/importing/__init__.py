"""Translate an nbgrader or Otter notebook into this grader's notebook format."""
