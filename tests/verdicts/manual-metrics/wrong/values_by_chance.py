# fails = ["printed"]
# finding = "not-printed"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print([n / 100 for n in range(101)])
# %%
most_important = "recall"
why = "Misses kill."
