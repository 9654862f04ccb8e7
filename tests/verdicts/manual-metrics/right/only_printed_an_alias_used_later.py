# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
print("Accuracy", a)
print("Precision", p)
print("Recall", r)
for k in (1, 3):
    acc = (KNeighborsClassifier(k).fit(X_train, y_train).predict(X_test) == y_test).mean()
# %%
most_important = "recall"
why = "Misses kill."
