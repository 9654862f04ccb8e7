# fails = ["precision", "recall"]
# finding = "swapped"
# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy {a:.1%}, Precision {r:.1%}, Recall {p:.1%}")
# %%
most_important = "recall"
why = "Misses kill."
