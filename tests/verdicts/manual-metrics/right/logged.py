# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
import logging
logging.basicConfig(force=True)
logging.warning([accuracy, precision, recall])
# %%
most_important = "recall"
why = "Misses kill."
