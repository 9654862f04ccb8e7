# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print("Accuracy:", round(a, 2) * 100, "%")
print("Precision:", round(p, 2) * 100, "%")
print("Recall:", round(r, 2) * 100, "%")
# %%
most_important = "recall"
why = "Misses kill."
