# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"{a:.3f} is the accuracy, {p:.3f} is the precision and {r:.3f} the recall")
# %%
most_important = "recall"
why = "Misses kill."
