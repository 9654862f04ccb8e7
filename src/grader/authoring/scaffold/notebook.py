# %%
# SETTINGS
# variants = [{ shuffle = 1 }, { shuffle = 2 }]

# Each variant reruns the notebook with the loader's rows in another order. Students never see this cell.
from grader import reference

# %% [markdown]
# # Describing the iris flowers
#
# `lengths` holds the sepal lengths of 40 irises. Find their mean, their range, and the share above 5 cm.

# %%
from sklearn.datasets import load_iris

lengths = load_iris().data[:40, 0]

# %%
# BEGIN SOLUTION
mean = lengths.mean()
spread = lengths.max() - lengths.min()
share_long = (lengths > 5).mean()
# END SOLUTION

# %%
# TEST mean
# title = "The mean length."
assert mean == reference.mean

# %%
# TEST spread
# title = "The range: the longest less the shortest."
assert spread == reference.spread

# %%
# TEST share_long
# title = "The share that are longer than 5 cm."
assert share_long == reference.share_long

# %%
# MISTAKE count-not-share
# why = "That is how many flowers are long. A share is out of all of them."
def mistake():
    share_long = (lengths > 5).sum()
