# %% id=9c995554 answer
weight_shares = weights / weights.sum()

# %% id=8eb34c09 answer
last_scan = scans.max()

# %% id=1dde262d answer
def clip_weight(weight, limit):
    return max(0, min(weight, limit))
