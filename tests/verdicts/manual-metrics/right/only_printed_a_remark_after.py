# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(f"Accuracy {a:.1%} Precision {p:.1%} Recall {r:.1%}")
print("We want recall above 95%")
# %%
most_important = "recall"
why = "Misses kill."
