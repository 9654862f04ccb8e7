# notes = ["other-name"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
Recall = TP / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {Recall:.3f}")
# %%
most_important = "recall"
why = "Misses kill."
