# fails = ["recall"]
# finding = "typed-number"
# blames = "tp, fn = 38, 5"
# %% given
# %%
tp, fn = 38, 5
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = tp / (tp + fn)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
