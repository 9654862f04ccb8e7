# %%
import time

import numpy as np

X = np.random.normal(size=(20, 2))
y = X @ [1, 2] + np.random.normal(size=20)


def compute_gradient(weights):
    deadline = time.process_time() + 0.0065  # This stands in for a large model.
    while time.process_time() < deadline:
        pass
    return X.T @ (X @ weights - y) / len(y)


# %%
# Take 160 steps from zero, with a learning rate of 0.01.
weights = np.zeros(2)
for _ in range(160):
    weights = weights - 0.01 * compute_gradient(weights)
loss = ((X @ weights - y) ** 2).mean()
