# review = ["accuracy", "precision"]
# notes = ["review", "other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Doğruluk {a:.3f}\nKesinlik {p:.3f}\nRecall {r:.3f}")
# %%
most_important = "recall"
why = "Misses kill."
