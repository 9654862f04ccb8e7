"""Enforce a question's `forbid` option in the child: detect each use, and attribute it to an answer."""
