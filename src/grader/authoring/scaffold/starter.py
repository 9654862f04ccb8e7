# %% [markdown]
# `lengths` holds the sepal lengths of 40 irises. Find their mean, their range, and the share above 5 cm.

# %%
from sklearn.datasets import load_iris

lengths = load_iris().data[:40, 0]

# %%
mean = ...
spread = ...
share_long = ...
