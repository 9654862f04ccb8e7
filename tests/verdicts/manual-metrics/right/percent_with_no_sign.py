# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
for m in accuracy, precision, recall: print(round(100 * m, 1))
# %%
most_important = "recall"
why = "Misses kill."
