"""Compute final grades and issues from results, marks and the late policy."""
