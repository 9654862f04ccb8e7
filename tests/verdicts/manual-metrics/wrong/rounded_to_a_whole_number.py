# fails = ["precision", "recall"]
# finding = "over-rounded"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = round(TP / (TP + FP))
recall = round(TP / (TP + FN))
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
