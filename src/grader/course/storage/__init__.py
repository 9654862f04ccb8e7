"""The results database and its schema migrations."""
