# fails = ["printed"]
# finding = "wrong-label"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print('accuracy precision recall')
print(accuracy, recall, precision)
# %%
most_important = "recall"
why = "Misses kill."
