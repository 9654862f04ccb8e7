# %% [markdown] id=21d08437
# # Dice
#
# Roll five dice with `np.random.randint`.

# %% id=c7e9977c
import numpy as np

# %% id=9c995554 answer
rolls = ...

# %% id=rolls test
# TEST rolls
# `grader check` runs this test.
