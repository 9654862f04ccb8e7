"""The fit cache, in the child: share the result of a scikit-learn fit between submissions that make the same call."""
