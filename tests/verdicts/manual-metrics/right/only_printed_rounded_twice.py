# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy: {round(a, 3):.2f}")
print(f"Precision: {round(p, 3):.2f}")
print(f"Recall: {round(r, 3):.2f}")
# %%
most_important = "recall"
why = "Misses kill."
