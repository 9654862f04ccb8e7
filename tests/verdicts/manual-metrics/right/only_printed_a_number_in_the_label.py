# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy with k=5 is {a:.3f}")
print(f"Precision with k=5 is {p:.3f}")
print(f"Recall with k=5 is {r:.3f}")
# %%
most_important = "recall"
why = "Misses kill."
