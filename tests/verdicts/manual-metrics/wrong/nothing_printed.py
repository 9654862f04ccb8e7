# fails = ["printed"]
# finding = "not-printed"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
most_important = "recall"
why = "Misses kill."
