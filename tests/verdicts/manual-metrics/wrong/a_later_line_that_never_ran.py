# fails = ["accuracy"]
# finding = "not-by-hand"
# blames = "print(\"Acc\", accuracy_score(y_test, y_pred))"
# notes = ["exception", "other-name"]
# %% given
# %%
from sklearn.metrics import *
print("Acc", accuracy_score(y_test, y_pred))
# %%
accuracy = ...
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
int("x"); print("Acc", accuracy_score(y_pred, y_test))
# %%
print(precision, recall)
# %%
most_important = "recall"
why = "Misses kill."
