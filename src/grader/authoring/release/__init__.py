"""Implement `grader release`: write the handout, the solution notebook and the Gradescope autograder."""
