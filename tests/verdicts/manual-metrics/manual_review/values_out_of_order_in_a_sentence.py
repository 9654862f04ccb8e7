# review = ["printed"]
# notes = ["review"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy {accuracy:.2f}")
print(f"Recall is below precision: {precision:.2f} against {recall:.2f}")
# %%
most_important = "recall"
why = "Misses kill."
