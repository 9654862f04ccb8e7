# fails = ["printed"]
# finding = "not-printed"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print('Step 1')
print(accuracy, recall)
# %%
most_important = "recall"
why = "Misses kill."
