# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(accuracy, precision, recall)
print(f"Recall is worse than {accuracy:.1%} suggests")
# %%
most_important = "recall"
why = "Misses kill."
