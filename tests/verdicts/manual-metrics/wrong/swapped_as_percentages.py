# fails = ["precision", "recall"]
# finding = "swapped"
# notes = ["percent"]
# %% given
# %%
accuracy = 100 * (TP + TN) / cm.sum()
precision = 100 * TP / (TP + FN)
recall = 100 * TP / (TP + FP)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
