# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"{accuracy:.3f} {precision:.3f} {recall:.3f}".replace(".", ","))
# %%
most_important = "recall"
why = "Misses kill."
