"""Load an exercise from disk: its settings, starter, data, solution and recorded reference values."""
