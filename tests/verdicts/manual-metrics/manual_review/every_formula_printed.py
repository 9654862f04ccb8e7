# review = ["recall"]
# notes = ["review"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = ...
# %%
for top, other in (TN, FP), (TN, FN), (TP, FN), (FN, TP), (TP, FP):
    print("recall", top / (top + other))
print(accuracy, precision)
# %%
most_important = "recall"
why = "Misses kill."
