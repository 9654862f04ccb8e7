# fails = ["accuracy", "precision", "recall"]
# finding = "not-by-hand"
# says = "Benign is being scored"
# %% given
# %%
from sklearn.metrics import *
# %%
accuracy = accuracy_score(y_test, y_pred)
precision = precision_score(y_test, y_pred)
recall = recall_score(y_test, y_pred)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
