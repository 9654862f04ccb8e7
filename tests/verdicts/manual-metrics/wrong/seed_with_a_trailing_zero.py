# fails = ["accuracy", "precision", "recall"]
# finding = "changed-setup"
# says = "yours has random_state=420"
# %%
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=420)
y_pred = KNeighborsClassifier(n_neighbors=5).fit(X_train, y_train).predict(X_test)
cm = confusion_matrix(y_test, y_pred)
(TP, FN), (FP, TN) = cm
print(f"caught {TP}, missed {FN}, false alarms {FP}, cleared {TN}")
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
