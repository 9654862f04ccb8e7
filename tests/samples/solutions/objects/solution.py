import itertools
from dataclasses import dataclass

import matplotlib.pyplot as plt
import scipy.sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

model = make_pipeline(StandardScaler(), SVC(C=10)).fit(X_train, y_train)
_, ax = plt.subplots()
ax.plot(sales["shop"], sales["sold"])


def squares():
    for n in itertools.count():
        yield n * n


def twice(f, x):
    return f(f(x))


def encode(text):
    return [ord(letter) for letter in text]


def decode(codes):
    return "".join(map(chr, codes))


def fitted(estimator):
    return estimator.fit(X_train, y_train)


def bounds(values):
    return min(values), max(values)


small = X_train.astype(np.float32)
tidy = sales.astype({"shop": "category"}).assign(day=pd.date_range("2027-03-01", periods=5))
identity = scipy.sparse.identity(50_000, format="csr")
diagonal = scipy.sparse.diags([1.5, 2.5, 3.5])
large = np.zeros((60_000, 10))
huge = 10**25


def centred(values):
    return values - values.mean()


def complete(frame):
    return frame.dropna()


def sort_each(rows):
    for row in rows:
        row.sort()


class Negative(ValueError):
    pass


def root(x):
    if x < 0:
        raise Negative(f"{x} is negative")
    return x**0.5


def parse(text):
    return int(text)


class Stack(list):
    pass


def greet(name):
    print(f"Hello, {name}")


@dataclass
class Money:
    cents: int

    def __add__(self, other):
        return Money(self.cents + other.cents)

    def __mul__(self, times):
        return Money(self.cents * times)


step = 0.0524
share = 0.3
ranking = sales.set_index("shop")["sold"].sort_values(ascending=False)
best_first = sales.sort_values("sold", ascending=False).reset_index(drop=True)
shuffled = [1, 2, 3]
by_name = {"a": 5, "b": 1, "c": 3}
