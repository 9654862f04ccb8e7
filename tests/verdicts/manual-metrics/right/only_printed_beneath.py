# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print("Accuracy")
print(a)
print("Precision:")
print(p)
print("Recall:")
print(r)
# %%
most_important = "recall"
why = "Misses kill."
