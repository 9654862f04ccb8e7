# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print("Accuracy: %d%%" % (100 * a))
print("Precision: %d%%" % (100 * p))
print("Recall: %d%%" % (100 * r))
# %%
most_important = "recall"
why = "Misses kill."
