"""Run an author's test cell in the judge, as if it ran in the student's notebook."""
