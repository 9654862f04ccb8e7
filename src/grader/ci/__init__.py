"""The `grader ci` command, and the result formats of CI and autograding platforms."""
