# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy: {a:.1%}\nPrecision: {p:.1%}\nRecall: {r:.1%}")
# %%
most_important = "recall"
why = "Misses kill."
