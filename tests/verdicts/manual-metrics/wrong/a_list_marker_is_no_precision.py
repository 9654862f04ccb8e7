# fails = ["printed"]
# finding = "not-printed"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print('1. Accuracy', accuracy)
print('2. Recall', recall)
# %%
most_important = "recall"
why = "Misses kill."
