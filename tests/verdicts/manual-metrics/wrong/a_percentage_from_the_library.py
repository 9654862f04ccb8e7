# fails = ["accuracy"]
# finding = "not-by-hand"
# notes = ["percent"]
# %% given
# %%
from sklearn.metrics import *
# %%
accuracy = 100 * accuracy_score(y_test, y_pred)
precision = TP / (TP + FP)
recall = TP / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
