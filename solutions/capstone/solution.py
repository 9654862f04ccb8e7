# %% id=357d9112 answer
X_test_scaled = StandardScaler().fit(X_train).transform(X_test)

# %% id=9c995554 answer
pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(5))
cv_f1 = cross_val_score(pipeline, X_train, y_train, cv=5, scoring="f1").mean()

# %% id=8eb34c09 answer
candidates = [make_pipeline(StandardScaler(), KNeighborsClassifier(k)) for k in ks]
scores = [cross_val_score(each, X_train, y_train, cv=5, scoring="f1").mean() for each in candidates]
best_k = ks[scores.index(max(scores))]

# %% id=dae4945a answer
tuned = make_pipeline(StandardScaler(), KNeighborsClassifier(best_k)).fit(X_train, y_train)
test_f1 = f1_score(y_test, tuned.predict(X_test))

# %% id=483619e8 answer
figure, ax = plt.subplots(figsize=(5, 3))
ax.plot(ks, scores, marker="o")
ax.set(xlabel="Neighbours", ylabel="Cross-validated F1")

# %% id=54662e82 answer
from sklearn.linear_model import LogisticRegression

model = make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 12})).fit(X_train, y_train)
