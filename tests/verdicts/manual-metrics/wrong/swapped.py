# fails = ["precision", "recall"]
# finding = "swapped"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FN)
recall = TP / (TP + FP)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
