"""Implement `grader build`: run the solution and the mistakes, and record the reference values."""
