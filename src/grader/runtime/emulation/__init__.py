"""Emulate Jupyter, Colab and the student's file system inside the child process."""
