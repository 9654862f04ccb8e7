# fails = ["printed"]
# finding = "exception"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f'{accuracy:.2q}')
# %%
most_important = "recall"
why = "Misses kill."
