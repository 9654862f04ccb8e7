# fails = ["recall"]
# finding = "not-by-hand"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = confusion_matrix(y_test, y_pred, normalize='true')[0, 0]
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
