# fails = ["printed"]
# finding = "percent-twice"
# notes = ["percent"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = 100 * TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.1%}  Precision: {precision:.1%}  Recall: {recall:.1%}")
# %%
most_important = "recall"
why = "Misses kill."
