# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
import pandas
print(pandas.DataFrame([dict(accuracy=a, precision=p, recall=r)], ['KNN']))
# %%
most_important = "recall"
why = "Misses kill."
