# %%
# SETTINGS
# cell_seed = { value = 42 }
# secret_variant = false

from grader import reference

# %% [markdown]
# # Dice
#
# Roll five dice with `np.random.randint`.

# %%
import numpy as np

# %%
# BEGIN SOLUTION
rolls = np.random.randint(1, 7, size=5)
# END SOLUTION

# %%
# TEST rolls
# points = 2
assert rolls == reference.rolls
