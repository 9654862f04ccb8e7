# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(dict(accuracy=a, precision=p, sensitivity=r))
# %%
most_important = "recall"
why = "Misses kill."
