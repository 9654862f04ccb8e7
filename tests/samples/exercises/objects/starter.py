# %%
import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

X_train, X_test, y_train, y_test = train_test_split(*load_iris(return_X_y=True), random_state=0)
sales = pd.DataFrame({"shop": list("abcde"), "sold": [3, 9, 5, 9, 1]})

# %%
model = ...
ax = ...
