"""Serialize, compare and format the values that pass between the child process and the judge."""
