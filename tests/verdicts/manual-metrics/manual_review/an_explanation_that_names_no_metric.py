# review = ["most_important"]
# marker_sees = "Finding every sick patient counts for most."
# notes = ["review"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
print("Finding every sick patient counts for most.")
