# review = ["most_important"]
# marker_sees = "I would watch recall.\nMisses are deadly."
# notes = ["review"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %% [markdown]
# I would watch recall.
# Misses are deadly.
