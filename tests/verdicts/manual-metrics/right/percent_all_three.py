# notes = ["percent"]
# %% given
# %%
accuracy = 100 * (TP + TN) / cm.sum()
precision = 100 * TP / (TP + FP)
recall = 100 * TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}%  Precision: {precision:.3f}%  Recall: {recall:.3f}%")
# %%
most_important = "recall"
why = "Misses kill."
