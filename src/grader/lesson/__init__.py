"""The code that runs in the lesson page, in Pyodide, where the grader and the student's code share one process."""
