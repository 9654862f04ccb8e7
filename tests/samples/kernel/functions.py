# %%
calls = 0

def tick():
    """Counts."""
    global calls
    calls += 1
    return calls

sum(tick() for _ in range(1000)), tick.__doc__, __name__
# %%
def numbers():
    yield 1
    yield 2

[list(numbers()) for _ in range(300)][-1]
# %%
import numpy as np
import pandas as pd

pd.DataFrame({"a": np.arange(3) / 2}).describe()
