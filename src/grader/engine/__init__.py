"""Grade one submission: evaluate it, apply the regrade policies, and build its Result."""
