# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"{accuracy:.3f} is the accuracy, {precision:.3f} is the precision and {recall:.3f} the recall")
# %%
most_important = "recall"
why = "Misses kill."
