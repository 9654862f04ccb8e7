# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy: {a:.3f}\nPrecision: {p:.3f}\nRecall: {r:.3f}\nBaseline accuracy: {y_test.mean():.3f}")
# %%
most_important = "recall"
why = "Misses kill."
