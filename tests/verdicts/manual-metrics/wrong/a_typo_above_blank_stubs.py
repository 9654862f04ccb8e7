# fails = ["recall", "printed"]
# finding = "unanswered"
# notes = ["exception"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = ...
# %%
print(sqroot(4))
recall = ...
# %%
print(accuracy, precision)
# %%
most_important = "recall"
why = "Misses kill."
