# %% [markdown] id=a96860fd
# # Parcels
#
# `weights` holds the weights of 12 parcels, in kilograms.

# %% id=5265015c
import numpy as np

weights = np.random.uniform(1, 9, size=12)
fees = np.loadtxt("zones.csv", delimiter=",", skiprows=1, usecols=1)
scans = np.array([5, 900], "datetime64[ns]")

# %% id=9c995554 answer
weight_shares = ...

# %% id=weight_shares test
# TEST weight_shares
# `grader check` runs this test.

# %% id=8eb34c09 answer
last_scan = ...

# %% id=last_scan test
# TEST last_scan
# `grader check` runs this test.

# %% id=1dde262d answer
def clip_weight(weight, limit):
    ...

# %% id=clip_weight test
# TEST clip_weight
assert clip_weight(12, 10) == 10

# %% [markdown] id=bd282092
# Why is the median weight steadier than the mean?

# %% [markdown] id=c811d418 answer
# YOUR ANSWER HERE
