# %% [markdown]
# Find the mean weight, overall and by zone. Write `clip`, and a `Scale` that learns a mean and subtracts it.

# %%
import numpy as np
import pandas as pd

parcels = pd.read_csv("parcels.csv")

# %%
mean_kg = ...
by_zone = ...

# %%
def clip(weights, most):
    ...


Scale = ...

# %%
steadier = ...
why = ...
