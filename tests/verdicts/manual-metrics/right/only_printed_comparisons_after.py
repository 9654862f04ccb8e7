# notes = ["other-name"]
# %% given
# %%
def report(TP, FN, FP, TN):
    print("Accuracy:", (TP + TN) / (TP + FN + FP + TN))
    print("Precision:", TP / (TP + FP))
    print("Recall:", TP / (TP + FN))
report(TP, FN, FP, TN)
# %%
for k in (1, 3, 7, 9, 11):
    report(*confusion_matrix(y_test, KNeighborsClassifier(k).fit(X_train, y_train).predict(X_test)).ravel())
# %%
most_important = "recall"
why = "Misses kill."
