# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"{accuracy:.0%} {precision:.0%} {recall:.0%}")
# %%
most_important = "recall"
why = "Misses kill."
