# fails = ["accuracy"]
# finding = "not-by-hand"
# %% given
# %%
accuracy = KNeighborsClassifier().fit(X_train, y_train).score(X_test, y_test)
precision = TP / (TP + FP)
recall = TP / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
