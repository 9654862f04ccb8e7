import collections
import itertools

import scipy.sparse
from matplotlib.figure import Figure
from sklearn import pipeline, preprocessing, svm


class Mine(pipeline.Pipeline):
    pass


model = Mine([("scale", preprocessing.MinMaxScaler()), ("svc", svm.SVC(C=10.0))])
model.fit(X_train, y_train)
ax = Figure().add_subplot()
ax.plot(range(5), list(sales.sold))
ax.set_xticks(range(5), sales.shop)
squares = lambda: map(lambda n: n**2, itertools.count())


def twice(f, x):
    for _ in range(2):
        x = f(x)
    return x


class Secret:
    def __init__(self, text):
        self.text = text[::-1]


encode, decode = Secret, lambda secret: secret.text[::-1]


def fitted(estimator):
    estimator.fit(X_test, y_test)
    return estimator


Bounds = collections.namedtuple("Bounds", "low high")
bounds = lambda values: Bounds(np.min(values), np.max(values))
small = np.float32(X_train)
tidy = pd.DataFrame({"day": pd.to_datetime([f"2027-03-0{n}" for n in range(1, 6)]), "sold": sales.sold * 1.0})
tidy["shop"] = pd.Categorical(sales.shop)
identity = scipy.sparse.eye_array(50_000, format="coo")
diagonal = np.diag([1.5, 2.5, 3.5])
large = np.ones((10, 60_000)).T
huge = int("1" + "0" * 25)


def centred(values):
    values = values.copy()
    values -= np.mean(values)
    return list(values)


complete = lambda frame: frame[frame.notna().all(axis=1)]


def sort_each(rows):
    for row in rows:
        row[:] = sorted(row)


class Negative(ArithmeticError, ValueError):
    pass


def root(x):
    raise Negative("negative")


def parse(text):
    raise RuntimeError


Stack = collections.deque
greet = lambda name: print("Hello,", name)


class Money:
    def __init__(self, cents):
        self.cents = cents

    __add__ = lambda self, other: Money(self.cents + other.cents)
    __mul__ = lambda self, times: Money(times * self.cents)
    __eq__ = lambda self, other: self.cents == other.cents


step = 0.052405
share = 0.1 + 0.2
ranking = pd.Series({"d": 9, "b": 9, "c": 5, "a": 3, "e": 1})
best_first = sales.iloc[[3, 1, 2, 0, 4]]
shuffled = (3, 1, 2)
by_name = dict(a=5.0, b=1.0, c=3.0)
