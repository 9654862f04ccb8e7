# notes = ["other-name"]
# %% given
# %%
acc = y_test.mean()
my_accuracy, prec, rec = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print(my_accuracy, prec, rec)
# %%
most_important = "recall"
why = "Misses kill."
