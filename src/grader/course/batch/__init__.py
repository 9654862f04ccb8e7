"""The `grader batch` command: load the roster, grade every submission and publish."""
