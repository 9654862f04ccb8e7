# review = ["most_important"]
# marker_sees = "Most important: recall\nA missed tumour keeps growing,\nwhile a false alarm costs 1 biopsy."
# notes = ["review"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
print("Most important: recall")
print("A missed tumour keeps growing,")
print("while a false alarm costs 1 biopsy.")
