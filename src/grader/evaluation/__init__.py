"""Run a submission on each dataset, run the checks against it, and compute the scores."""
