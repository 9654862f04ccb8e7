# fails = ["most_important"]
# finding = "unanswered"
# notes = ["blank-answer"]
# %% given
# %%
from sklearn.metrics import *
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
print(classification_report(y_test, y_pred))
