# %% [markdown]
# # Accuracy, precision and recall by hand
#
# A model looks at measurements of a breast tumour and calls it malignant or benign. How good is it? One number
# cannot say, because the model can be wrong in two ways, and they do not cost the same.
#
# We are looking for cancer, so **malignant is the positive class**. In this data set malignant has the label **0**,
# so do not assume that positive means 1. Each patient in the test set lands in one cell of the **confusion matrix**:
#
# | | Predicted malignant | Predicted benign |
# |---|---|---|
# | **Actually malignant** | TP, true positive: caught | FN, false negative: missed |
# | **Actually benign** | FP, false positive: a false alarm | TN, true negative: cleared |
#
# Rows are the truth, and columns are what the model said. Run the next cell as it stands.

# %%
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=42)
y_pred = KNeighborsClassifier(n_neighbors=5).fit(X_train, y_train).predict(X_test)
cm = confusion_matrix(y_test, y_pred)
(TP, FN), (FP, TN) = cm
print(f"caught {TP}, missed {FN}, false alarms {FP}, cleared {TN}")

# %% [markdown]
# ## Three questions to ask of the matrix
#
# - **Accuracy:** of all the patients, what share got the right call?
#
#   $$\text{accuracy} = \frac{TP + TN}{TP + FN + FP + TN}$$
#
# - **Precision:** of the patients told that they have cancer, what share really do?
#
#   $$\text{precision} = \frac{TP}{TP + FP}$$
#
# - **Recall**, which doctors call sensitivity: of the patients who really have cancer, what share were told?
#
#   $$\text{recall} = \frac{TP}{TP + FN}$$
#
# ## Your turn
#
# Work out each one as a fraction between 0 and 1. Use the variables rather than the numbers that they hold, because
# your code will also be run on other patients. Do not use scikit-learn's metric functions, except to check yourself.

# %%
accuracy = ...
precision = ...
recall = ...

# %% [markdown]
# Now print the three values, each after its name. Percentages or decimals are both fine.

# %%
# Print them here.

# %% [markdown]
# ## Two errors, two prices
#
# After a **false alarm**, a healthy patient has a frightening week and a biopsy, and then learns the truth. After a
# **miss**, a patient with cancer goes home reassured. No second test is coming, and the tumour has months to grow.
#
# Which of the three metrics matters most for detecting cancer? Give its name in quotes, and your reason in a sentence.

# %%
most_important = ...
why = ...
