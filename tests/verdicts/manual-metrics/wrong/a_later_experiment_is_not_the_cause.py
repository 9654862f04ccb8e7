# fails = ["recall"]
# finding = "wrong-answer"
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = FN / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
# %%
y_pred = KNeighborsClassifier(1).fit(X_train, y_train).predict(X_test)
(TP, FN), (FP, TN) = confusion_matrix(y_test, y_pred)
