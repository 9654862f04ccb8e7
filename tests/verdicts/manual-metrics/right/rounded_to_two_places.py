# %% given
# %%
accuracy = round((TP + TN) / cm.sum(), 2)
precision = TP / (TP + FP)
recall = round(TP / (TP + FN), 2)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
