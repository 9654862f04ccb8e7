# fails = ["most_important"]
# finding = "unanswered"
# notes = ["blank-answer"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
from sklearn.model_selection import GridSearchCV
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 5]}, scoring="recall")
print(search)
print(search.get_params())
display(search.get_params())
