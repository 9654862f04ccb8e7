# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(accuracy, precision, recall, sep=",")
# %%
most_important = "recall"
why = "Misses kill."
