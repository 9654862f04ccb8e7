"""Compile an exercise that is written as one notebook into its public and private files."""
