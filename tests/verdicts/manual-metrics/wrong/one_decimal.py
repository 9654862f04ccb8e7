# fails = ["printed"]
# finding = "not-printed"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.1f}  Precision: {precision:.1f}  Recall: {recall:.1f}")
# %%
most_important = "recall"
why = "Misses kill."
