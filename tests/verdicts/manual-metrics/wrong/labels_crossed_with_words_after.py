# fails = ["printed"]
# finding = "wrong-label"
# blames = "print(f\"Precision for cancer: {recall:.3f}\")"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy on all patients: {accuracy:.3f}")
print(f"Precision for cancer: {recall:.3f}")
print(f"Recall for cancer: {precision:.3f}")
# %%
most_important = "recall"
why = "Misses kill."
