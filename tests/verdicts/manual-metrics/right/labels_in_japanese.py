# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"正解率: {accuracy:.1%} 適合率: {precision:.1%} 再現率: {recall:.1%}")
# %%
most_important = "recall"
why = "Misses kill."
