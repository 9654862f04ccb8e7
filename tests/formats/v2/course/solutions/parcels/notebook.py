# %%
# SETTINGS
# variants = [{ shuffle = 1 }]
# hidden_variants = [{ shuffle = 7 }]

from grader import reference

# %% [markdown]
# # Parcels
#
# `weights` holds the weights of 12 parcels, in kilograms.

# %%
import numpy as np

weights = np.random.uniform(1, 9, size=12)
fees = np.loadtxt("zones.csv", delimiter=",", skiprows=1, usecols=1)
scans = np.array([5, 900], "datetime64[ns]")

# %%
# BEGIN SOLUTION
weight_shares = weights / weights.sum()
# END SOLUTION

# %%
# TEST weight_shares
# title = "Each parcel's share of the total weight."
# points = 3
assert weight_shares == reference.weight_shares

# %%
# MISTAKE divided-by-maximum
# why = "That divides by the heaviest parcel. A share is out of the total."
# share = 0.5
def mistake():
    weight_shares = weights / weights.max()

# %%
# BEGIN SOLUTION
last_scan = scans.max()
# END SOLUTION

# %%
# TEST last_scan
# title = "The time of the last scan."
# variants = false
assert last_scan == reference.last_scan

# %%
def clip_weight(weight, limit):
    # BEGIN SOLUTION
    return max(0, min(weight, limit))
    # END SOLUTION

# %%
# TEST clip_weight
# title = "Clip a weight to the range from 0 to the limit."
# points = 3
# hidden_points = 1
assert clip_weight(12, 10) == 10
# BEGIN HIDDEN TESTS
assert clip_weight(-2, 10) == 0
# END HIDDEN TESTS

# %% [markdown]
# Why is the median weight steadier than the mean?

# %% [markdown]
# <!-- BEGIN SOLUTION -->
# One outlier moves the mean, but not the middle value.
# <!-- END SOLUTION -->

# %%
# MANUAL why
# title = "Why is the median steadier?"
# points = 3
# rubric = ["2 points: names outliers", "1 point: says what the median is", "Accept any wording."]
