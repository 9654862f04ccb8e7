# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
for m in accuracy, precision, recall:
    print(round(m, 2) * 100, "%")
# %%
most_important = "recall"
why = "Misses kill."
