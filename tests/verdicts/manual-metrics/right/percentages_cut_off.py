# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print("%d%% %d%% %d%%" % (100 * accuracy, 100 * precision, 100 * recall))
# %%
most_important = "recall"
why = "Misses kill."
