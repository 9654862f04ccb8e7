# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"{accuracy:.3f} (accuracy), {precision:.3f} (precision), {recall:.3f} (recall)")
# %%
most_important = "recall"
why = "Misses kill."
