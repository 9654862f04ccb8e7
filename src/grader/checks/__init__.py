"""Collect an author's checks and run them in the judge. No student code runs in this package."""
