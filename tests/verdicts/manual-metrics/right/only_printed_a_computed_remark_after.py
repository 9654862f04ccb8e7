# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy (of the patients): {a:.1%}")
print(f"Precision (of the patients): {p:.1%}")
print(f"Recall (of the patients): {r:.1%}")
print(f"Recall matters most: we miss {1 - r:.1%} of cancers.")
# %%
most_important = "recall"
why = "Misses kill."
