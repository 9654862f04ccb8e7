# %% [markdown]
# # Choosing a threshold
#
# Most classifiers do not say "malignant" or "benign". They give a **score**, and someone decides how high a score
# must be to raise the alarm. Lower that **threshold**, and fewer tumours are missed but more healthy patients are
# called back. The model stays the same; the choice is a human one.
#
# The model below sees only ten of the measurements. **The labels are flipped, so that malignant is 1**, the opposite
# of the earlier exercises. `scores` holds the model's probability of malignancy for each patient in `y_test`.

# %%
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

data = load_breast_cancer()
X = data.data[:, :10].copy()  # the ten "mean" features
y = 1 - data.target  # malignant is now 1
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=1)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)
scores = model.predict_proba(X_test)[:, 1].copy()

# %% [markdown]
# ## 1. The score to beat
#
# What accuracy would you get on **all 569 patients**, `y`, by calling every tumour benign? Give a fraction.

# %%
baseline = ...

# %% [markdown]
# ## 2. Metrics at a threshold
#
# A patient is flagged when **`score >= t`**. `y_true` and `scores` are NumPy arrays, and 1 is positive. Return the
# counts in the order **tp, fn, fp, tn**. When a denominator is zero, return 0.0.
#
# Try your functions at 0.5 and at 0.1, and see what each extra caught tumour costs in false alarms.

# %%
def counts_at(y_true, scores, t):
    ...


def precision_at(y_true, scores, t):
    ...


def recall_at(y_true, scores, t):
    ...

# %% [markdown]
# ## 3. Miss nothing
#
# What is the **highest** threshold that misses no malignant tumour in the test set, and how many false alarms does it
# raise? Compute them, or read them off the slider in the report that `grader check` writes. Take care if you round.

# %%
safe_threshold = ...
false_alarms = ...

# %% [markdown]
# ## 4. Your call
#
# Choose a threshold for a screening programme, and give your reason in one sentence. There is no single right answer:
# your instructor will mark how well the reason fits the figures. Remember that next year's patients are not these.

# %%
screening_threshold = ...
reason = ...
