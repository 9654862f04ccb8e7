# %%
# SETTINGS
# variants = [{ shuffle = 1 }, { shuffle = 2 }]
# limits = { cell_seconds = 30, total_seconds = 120 }
# setup.names = ["y_train", "y_test"]

from grader import bands, open_generated_file, reference

# %% [markdown]
# # Capstone: from measurements to a screening test
#
# `patients.csv` describes made-up patients by four measurements, and says who is **ill (1)**. You will scale the
# measurements, tune a model without ever looking at the test set, and then build the best screening test that you can.
#
# Your code will also be run on other samples of these patients, so work from the variables, and set no seed of your own.

# %%
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

patients = pd.read_csv("patients.csv").sample(500)
X, y = patients.drop(columns="ill"), patients["ill"]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)

# %% [markdown]
# ## 1. Scale
#
# Nearest neighbours go by distance, so `platelets`, in the hundreds, would drown `marker`. Standardise the test set into
# `X_test_scaled`, as you would a patient who walks in after the model has been built.

# %%
X_test_scaled = StandardScaler().fit(X_train).transform(X_test)  # SOLUTION

# %%
# TEST scaled
# title = "The test set, scaled by what was learnt from the training set."
import numpy as np

assert np.asarray(X_test_scaled) == reference.X_test_scaled

# %%
# MISTAKE scaled-before-the-split
# title = "The scaler has seen the test set"
# why = "Its means and spreads come partly from the test patients, so they are no longer new to the model."
# next_step = "Fit the scaler on the training set alone, and only transform the test set."
def mistake():
    X_test_scaled = StandardScaler().fit(X).transform(X_test)


def another():
    X_test_scaled = StandardScaler().fit_transform(X_test)


# %% [markdown]
# ## 2. Cross-validate a pipeline
#
# Make `pipeline`: standard scaling, then 5 nearest neighbours. Store in `cv_f1` its mean F1 over 5 folds of the
# training set (`cv=5, scoring="f1"`). Inside a pipeline, the scaler is fitted anew in each fold.

# %%
# BEGIN SOLUTION
pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(5))
cv_f1 = cross_val_score(pipeline, X_train, y_train, cv=5, scoring="f1").mean()
# END SOLUTION

# %%
# TEST pipeline
# title = "A pipeline that scales, and then asks 5 neighbours."
# hint = "Give `make_pipeline` the scaler first, and the classifier second."
assert [type(step) for _, step in pipeline.steps] == [StandardScaler, KNeighborsClassifier]
assert pipeline[-1].n_neighbors == 5

# %%
# TEST cv_f1
# title = "Its mean F1 over 5 folds of the training set."
assert cv_f1 == reference.cv_f1

# %%
# MISTAKE folds-hold-test-patients
# title = "The test set is among the folds"
# why = "Every choice made from this score would be fitted to patients who are meant to stay unseen."
# next_step = "Cross-validate on the training set."
def mistake():
    cv_f1 = cross_val_score(pipeline, X, y, cv=5, scoring="f1").mean()


# %%
# MISTAKE accuracy-not-f1
# title = "This is accuracy"
# why = "That is what a classifier is scored by unless you say otherwise."
# next_step = "Name the metric with `scoring`."
def mistake():
    cv_f1 = cross_val_score(pipeline, X_train, y_train, cv=5).mean()


# %% [markdown]
# ## 3. Tune
#
# For each number of neighbours in `ks`, cross-validate such a pipeline in the same way. Store the mean scores in
# `scores`, in that order, and the number with the best one in `best_k`.

# %%
ks = [1, 3, 7, 15, 31, 63]

# %%
# BEGIN SOLUTION
candidates = [make_pipeline(StandardScaler(), KNeighborsClassifier(k)) for k in ks]
scores = [cross_val_score(each, X_train, y_train, cv=5, scoring="f1").mean() for each in candidates]
best_k = ks[scores.index(max(scores))]
# END SOLUTION

# %%
# TEST tuned
# points = 2
# title = "The cross-validated score of each k, and the best k."
assert scores == reference.scores
assert best_k == reference.best_k

# %%
# MISTAKE tuned-on-the-test-set
# title = "The test set is choosing the model"
# why = "The k that happens to suit these test patients wins, so its test score will flatter it."
# next_step = "Compare the candidates by cross-validation on the training set. Keep the test set for the very end."
def mistake():
    scores = [f1_score(y_test, each.fit(X_train, y_train).predict(X_test)) for each in candidates]


# %% [markdown]
# Only now use the test set: fit the pipeline with `best_k` neighbours on the training set, and store its F1 on the test
# set in `test_f1`.

# %%
# BEGIN SOLUTION
tuned = make_pipeline(StandardScaler(), KNeighborsClassifier(best_k)).fit(X_train, y_train)
test_f1 = f1_score(y_test, tuned.predict(X_test))
# END SOLUTION

# %%
# TEST test_f1
# title = "The tuned model's F1 on the test set."
assert test_f1 == reference.test_f1

# %% [markdown]
# ## 4. Plot
#
# On `ax`, draw `scores` against `ks` as a line, and label both axes.

# %%
figure, ax = plt.subplots(figsize=(5, 3))
# BEGIN SOLUTION
ax.plot(ks, scores, marker="o")
ax.set(xlabel="Neighbours", ylabel="Cross-validated F1")
# END SOLUTION

# %%
# TEST plot
# title = "Your scores against k, with both axes labelled."
assert ax.lines, "Nothing is drawn on `ax` as a line."
assert any(list(line.get_xdata()) == list(ks) and list(line.get_ydata()) == list(scores) for line in ax.lines), (
    "No line has `ks` along the bottom and `scores` up the side."
)
assert ax.get_xlabel().strip() and ax.get_ylabel().strip(), "An axis has no label."

# %% [markdown]
# ## 5. A screening test
#
# Build and fit any `model` whose `predict` finds **95% of the ill**, while at least half of those that it flags really
# are. It is scored on patients that you have never had: a recall of 0.95 earns all of those points, 0.9 two thirds, and
# 0.8 a third. So training on the test set, or hunting for a seed that suits it, will not help. Leave yourself a margin.

# %%
# BEGIN SOLUTION
from sklearn.linear_model import LogisticRegression

model = make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 12})).fit(X_train, y_train)
# END SOLUTION

# %%
# TEST screening
# points = 4
# hidden_points = 3
# title = "A model that reaches a recall of 0.95 on new patients."
assert set(model.predict(X_test)) == {0, 1}, "It should flag some of the test patients, as 1, and clear others, as 0."
# BEGIN HIDDEN TESTS
unseen = pd.read_csv(open_generated_file("unseen.csv"))
flagged = model.predict(unseen.drop(columns="ill"))
assert precision_score(unseen["ill"], flagged) >= 0.5
bands("recall", recall_score(unseen["ill"], flagged), {0.95: 1, 0.9: 2 / 3, 0.8: 1 / 3})
# END HIDDEN TESTS

# %% [markdown]
# ## 6. Explain
#
# A colleague tries twenty models, and reports the best of their test scores. Why is that figure too high? Answer in the
# next cell, in two or three sentences.

# %% [markdown]
# <!-- BEGIN SOLUTION -->
# Each test score is the model's true quality plus luck. Picking the highest of twenty also picks the luckiest, and new
# patients will not repeat that luck. The test set has become part of the training.
# <!-- END SOLUTION -->

# %%
# MANUAL explanation
# points = 2
# title = "Why the best of many test scores is too high."
# rubric = ["1 point: a test score includes chance", "1 point: choosing by it favours the lucky model"]
