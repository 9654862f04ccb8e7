# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy at test_size 0.2: {a:.3f}")
print(f"Precision at test_size 0.2: {p:.3f}")
print(f"Recall at test_size 0.2: {r:.3f}")
# %%
most_important = "recall"
why = "Misses kill."
