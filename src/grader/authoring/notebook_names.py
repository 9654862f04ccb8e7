"""The names of an author's notebook, which both the notebook compiler and the project compiler look for."""

NOTEBOOK_FILE_NAMES = ("notebook.ipynb", "notebook.py")
