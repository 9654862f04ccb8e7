# fails = ["accuracy", "precision", "recall"]
# finding = "changed-setup"
# notes = ["ignored-command"]
# %%
import micropip
await micropip.install(["scikit-learn"])
from sklearn import datasets, model_selection, neighbors
data = datasets.load_breast_cancer(as_frame=True)
a, b, c, truth = model_selection.train_test_split(data.data, data.target, test_size=0.2, random_state=42, stratify=data.target)
guess = neighbors.KNeighborsClassifier(n_neighbors=5).fit(a, c).predict(b)
tp, fn = sum((truth == 0) & (guess == 0)), sum((truth == 0) & (guess == 1))
fp = sum((truth == 1) & (guess == 0))
accuracy, precision, recall = (truth == guess).mean(), tp / (tp + fp), tp / (tp + fn)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
most_important = "recall"
why = "Misses kill."
