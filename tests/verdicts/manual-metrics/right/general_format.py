# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print("%g\n%g\n%g" % (accuracy, precision, recall))
# %%
most_important = "recall"
why = "Misses kill."
