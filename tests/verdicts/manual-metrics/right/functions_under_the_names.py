# notes = ["other-name"]
# %% given
# %%
def accuracy(): return (TP + TN) / cm.sum()
def precision(): return TP / (TP + FP)
def recall(): return TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy():.3f}  Precision: {precision():.3f}  Recall: {recall():.3f}")
# %%
most_important = "recall"
why = "Misses kill."
