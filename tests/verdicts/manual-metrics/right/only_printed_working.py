# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy = ({TP} + {TN}) / 114 = {a:.3f}\nPrecision (%): {100 * p:.1f}\nRecall (class 0): {r:.2f}")
# %%
most_important = "recall"
why = "Misses kill."
