# %% id=9c995554 answer
rolls = np.random.randint(1, 7, size=5)
