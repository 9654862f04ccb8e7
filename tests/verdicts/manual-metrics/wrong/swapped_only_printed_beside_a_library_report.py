# fails = ["precision", "recall"]
# finding = "swapped"
# notes = ["other-name"]
# %% given
# %%
from sklearn.metrics import *
# %%
print("Accuracy", (TP + TN) / cm.sum())
print("Precision", TP / (TP + FN))
print("Recall", TP / (TP + FP))
print(classification_report(y_test, y_pred))
# %%
most_important = "recall"
why = "Misses kill."
