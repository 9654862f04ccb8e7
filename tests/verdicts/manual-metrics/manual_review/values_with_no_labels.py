# review = ["accuracy", "precision", "recall"]
# notes = ["review"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(a, p, r)
# %%
most_important = "recall"
why = "Misses kill."
