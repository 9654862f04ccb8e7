# fails = ["accuracy", "precision", "recall"]
# finding = "typed-number"
# %% given
# %%
TP, FN, FP, TN = 38, 5, 0, 71
# %%
accuracy = (TP + TN) / 114
precision = TP / (TP + FP)
recall = TP / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
