# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy.....{accuracy:.3f}\nPrecision is{precision}\nRecall-{recall}")
# %%
most_important = "recall"
why = "Misses kill."
