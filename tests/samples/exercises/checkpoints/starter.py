# %%
import numpy as np
import pandas as pd

x = np.random.randint(1, 100, 4)

# %%
a = ...

# %%
x = 10 * np.random.randint(1, 100, 4)

# %%
b = ...

# %% [markdown]
# The smallest of x, and then the largest.

# %%
answer = ...

# %%
answer = ...

# %%
frame = ...

# %%
frame["x"] = frame["x"] / 10
frame.sort_index(ascending=False, inplace=True)

# %%
double = ...

# %% [markdown]
# In case you are stuck, here is the value for the rest of the lesson.

# %%
double = x * 2

# %%
larger = ...
is_even = ...
spread = ...
