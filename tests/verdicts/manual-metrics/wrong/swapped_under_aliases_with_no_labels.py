# fails = ["precision", "recall"]
# finding = "swapped"
# notes = ["other-name"]
# %% given
# %%
acc, prec, rec = (TP + TN) / cm.sum(), TP / (TP + FN), TP / (TP + FP)
print(acc, prec, rec)
# %%
most_important = "recall"
why = "Misses kill."
