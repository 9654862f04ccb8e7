# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
import pandas
print(pandas.DataFrame([dict(accuracy=accuracy, precision=precision, recall=recall)]))
# %%
most_important = "recall"
why = "Misses kill."
