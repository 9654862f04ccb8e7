# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"{accuracy:.1%} accuracy, {precision:.1%} precision, {recall:.1%} recall")
# %%
most_important = "recall"
why = "Misses kill."
