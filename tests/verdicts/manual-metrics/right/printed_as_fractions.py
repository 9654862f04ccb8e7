# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"accuracy {TP + TN}/114, precision {TP}/{TP + FP}, recall {TP}/{TP + FN}")
# %%
most_important = "recall"
why = "Misses kill."
