# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"准确率{accuracy:.2f}，精确率{precision:.2f}，召回率{recall:.2f}")
# %%
most_important = "recall"
why = "Misses kill."
