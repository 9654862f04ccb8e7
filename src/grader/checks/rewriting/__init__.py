"""Rewrite a check's assertions, comparisons and calls so that they work on proxies."""
