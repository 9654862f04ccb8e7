# %% [markdown] id=d903573c
# # Capstone: from measurements to a screening test
#
# `patients.csv` describes made-up patients by four measurements, and says who is **ill (1)**. You will scale the
# measurements, tune a model without ever looking at the test set, and then build the best screening test that you can.
#
# Your code will also be run on other samples of these patients, so work from the variables, and set no seed of your own.

# %% id=c2923cd5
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

# %% [markdown] id=9cf820f5
# ## 1. Scale
#
# Nearest neighbours go by distance, so `platelets`, in the hundreds, would drown `marker`. Standardise the test set into
# `X_test_scaled`, as you would a patient who walks in after the model has been built.

# %% id=357d9112 answer
X_test_scaled = ...

# %% id=scaled test
# TEST scaled
# `grader check` runs this test.

# %% [markdown] id=769da7fa
# ## 2. Cross-validate a pipeline
#
# Make `pipeline`: standard scaling, then 5 nearest neighbours. Store in `cv_f1` its mean F1 over 5 folds of the
# training set (`cv=5, scoring="f1"`). Inside a pipeline, the scaler is fitted anew in each fold.

# %% id=9c995554 answer
pipeline = ...
cv_f1 = ...

# %% id=pipeline test
# TEST pipeline
assert [type(step) for _, step in pipeline.steps] == [StandardScaler, KNeighborsClassifier]
assert pipeline[-1].n_neighbors == 5

# %% id=cv_f1 test
# TEST cv_f1
# `grader check` runs this test.

# %% [markdown] id=46df6889
# ## 3. Tune
#
# For each number of neighbours in `ks`, cross-validate such a pipeline in the same way. Store the mean scores in
# `scores`, in that order, and the number with the best one in `best_k`.

# %% id=0c5824f8
ks = [1, 3, 7, 15, 31, 63]

# %% id=8eb34c09 answer
scores = ...
best_k = ...

# %% id=tuned test
# TEST tuned
# `grader check` runs this test.

# %% [markdown] id=3ea103e9
# Only now use the test set: fit the pipeline with `best_k` neighbours on the training set, and store its F1 on the test
# set in `test_f1`.

# %% id=dae4945a answer
test_f1 = ...

# %% id=test_f1 test
# TEST test_f1
# `grader check` runs this test.

# %% [markdown] id=79668702
# ## 4. Plot
#
# On `ax`, draw `scores` against `ks` as a line, and label both axes.

# %% id=483619e8 answer
figure, ax = plt.subplots(figsize=(5, 3))
...

# %% id=plot test
# TEST plot
assert ax.lines, "Nothing is drawn on `ax` as a line."
assert any(list(line.get_xdata()) == list(ks) and list(line.get_ydata()) == list(scores) for line in ax.lines), (
    "No line has `ks` along the bottom and `scores` up the side."
)
assert ax.get_xlabel().strip() and ax.get_ylabel().strip(), "An axis has no label."

# %% [markdown] id=fd06fa57
# ## 5. A screening test
#
# Build and fit any `model` whose `predict` finds **95% of the ill**, while at least half of those that it flags really
# are. It is scored on patients that you have never had: a recall of 0.95 earns all of those points, 0.9 two thirds, and
# 0.8 a third. So training on the test set, or hunting for a seed that suits it, will not help. Leave yourself a margin.

# %% id=54662e82 answer
model = ...

# %% id=screening test
# TEST screening
assert set(model.predict(X_test)) == {0, 1}, "It should flag some of the test patients, as 1, and clear others, as 0."

# %% [markdown] id=f7d9fe9e
# ## 6. Explain
#
# A colleague tries twenty models, and reports the best of their test scores. Why is that figure too high? Answer in the
# next cell, in two or three sentences.

# %% [markdown] id=c811d418 answer
# YOUR ANSWER HERE
