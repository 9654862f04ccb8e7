# fails = ["printed"]
# finding = "wrong-label"
# %% given
# %%
from sklearn.metrics import *
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print("Accuracy", accuracy)
print("Precision", recall)
print("Recall", precision)
print(classification_report(y_test, y_pred))
# %%
most_important = "recall"
why = "Misses kill."
