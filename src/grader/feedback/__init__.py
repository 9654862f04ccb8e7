"""Turn an evaluation into a Result: diagnose each failure, and write the feedback that the student reads."""
