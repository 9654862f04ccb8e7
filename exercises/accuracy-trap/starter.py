# %% [markdown]
# # The accuracy trap, and F1
#
# Of 1,000 emails, 10 are spam. A filter that never flags anything is right about the other 990, and is useless.
# When one class is rare, accuracy mostly measures how rare it is. You will write the tools that expose this, and
# use them on two models:
#
# - the idle spam filter: `spam_true` and `spam_pred`, from the made-up `emails.csv`, where **spam is 1**;
# - the tumour model from before: `y_test` and `y_pred`, where **malignant is 0**.

# %%
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

spam_true = np.loadtxt("emails.csv", delimiter=",", skiprows=1, usecols=0, dtype=int)
spam_pred = np.loadtxt("emails.csv", delimiter=",", skiprows=1, usecols=1, dtype=int)

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=42)
y_pred = KNeighborsClassifier(n_neighbors=5).fit(X_train, y_train).predict(X_test)
print(classification_report(y_test, y_pred, target_names=["malignant", "benign"]))

# %% [markdown]
# ## 1. Count
#
# `y_true` and `y_pred` are NumPy arrays of the same length, and `positive` is the label that we are looking for.
# Return the four counts in the order **tp, fn, fp, tn**: caught, missed, false alarms, cleared.

# %%
def counts(y_true, y_pred, positive):
    ...

# %% [markdown]
# ## 2. Precision, recall and F1
#
# Precision $P$ is the share of flagged cases that are really positive. Recall $R$ is the share of positive cases that
# were flagged. Either can be made to look good by giving up the other, so **F1** joins them in a way that stays low
# if either one is low:
#
# $$F_1 = \frac{2PR}{P + R}$$
#
# Each function takes all four counts and uses those that it needs. **When a denominator is zero, return 0.0.**
# The counts may be NumPy integers, which give `nan` for 0 / 0 and raise no error.

# %%
def precision(tp, fn, fp, tn):
    ...


def recall(tp, fn, fp, tn):
    ...


def f1(tp, fn, fp, tn):
    ...

# %% [markdown]
# ## 3. Spring the trap
#
# Find the idle filter's accuracy and recall, and the tumour model's F1, as fractions. `f1(*counts(a, b, label))`
# passes all four counts along. Compute each from the true and the predicted labels, because your code will also be
# run on other patients, and on filters that do flag some emails.

# %%
spam_accuracy = ...
spam_recall = ...
tumour_f1 = ...

# %% [markdown]
# ## 4. Read a report
#
# The report that the first cell printed has a row for each class, with that class taken as positive. *Support* is the
# number of cases that really belong to it. Type in three figures from the row that matters for finding cancer.

# %%
report_precision = ...
report_recall = ...
report_support = ...

# %% [markdown]
# ## 5. Choose
#
# Which error is worse in cancer screening: `"false positive"` or `"false negative"`?
#
# Then pick `"accuracy"`, `"precision"`, `"recall"` or `"f1"` for each case:
#
# - **cancer:** a screening test, where anyone flagged gets a second test;
# - **spam:** a filter whose flagged mail is never read, so that a lost job offer is worse than one more advert;
# - **fraud:** rare cases, where a missed fraud and a blocked honest customer both cost real money;
# - **balanced:** two classes of about the same size, where both errors matter equally.

# %%
worse_error = ...

metric_for_cancer = ...
metric_for_spam = ...
metric_for_fraud = ...
metric_for_balanced = ...
