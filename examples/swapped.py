# A made-up submission for manual-metrics, with a typical mistake in it.
import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=42)
y_pred = KNeighborsClassifier(n_neighbors=5).fit(X_train, y_train).predict(X_test)
cm = confusion_matrix(y_test, y_pred)
(TP, FN), (FP, TN) = cm

accuracy = (TP + TN) / (TP + FN + FP + TN)
precision = TP / (TP + FN)
recall = TP / (TP + FP)
print(f"Accuracy {accuracy:.1%}, precision {precision:.1%}, recall {recall:.1%}")

plt.figure(figsize=(5, 1.6))
plt.barh(["recall", "precision", "accuracy"], [recall, precision, accuracy])
plt.show()

most_important = "recall"
why = "A missed tumour goes untreated, but a false alarm only means another test."
