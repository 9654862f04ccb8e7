weights = np.zeros(2)
for _ in range(160):
    weights = weights - 0.01 * compute_gradient(weights)
loss = ((X @ weights - y) ** 2).mean()
