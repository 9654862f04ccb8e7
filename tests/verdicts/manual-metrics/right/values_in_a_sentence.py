# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"It has {accuracy:.1%} accuracy, {precision:.1%} precision and {recall:.1%} recall on 114 patients.")
# %%
most_important = "recall"
why = "Misses kill."
