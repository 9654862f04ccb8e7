# fails = ["precision", "recall"]
# finding = "not-by-hand"
# %% given
# %%
from sklearn.metrics import *
# %%
accuracy = (TP + TN) / cm.sum()
precision = precision_score(y_test, y_pred)
recall = recall_score(y_test, y_pred)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
