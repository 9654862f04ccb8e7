"""The local web application that `grader mark` serves for manual marking."""
