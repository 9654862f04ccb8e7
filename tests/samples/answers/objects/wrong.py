import matplotlib.pyplot as plt
from sklearn.dummy import DummyClassifier

model = DummyClassifier().fit(X_train, y_train)
ax = plt.gca()
ax.plot(sales["sold"])


def squares():
    return [0, 1, 4, 9]


def twice(f, x):
    return f(x) + 3


encode = lambda text: text[:2].upper()
decode = lambda text: text.title()
fitted = lambda estimator: estimator
bounds = lambda values: [max(values), min(values)]
small = X_train
tidy = pd.concat([sales] * 2000).assign(day="2027-03-01")
identity = np.eye(3)
diagonal = np.diag([1.5, 2.5, 3.0])
large = np.zeros((10, 60_000))
huge = 1e25


def centred(values):
    values -= values.min()
    return values


def complete(frame):
    frame.dropna(inplace=True)


def sort_each(rows):
    return [sorted(row) for row in rows]


class Negative(Exception):
    pass


def root(x):
    raise Negative("negative")


def parse(text):
    raise NotImplementedError


Stack = list
greet = lambda name: f"Hello, {name}"


class Money:
    def __init__(self, cents):
        self.cents = cents

    __add__ = lambda self, other: self
    __mul__ = lambda self, times: self


step = 0.05
share = 0.31
ranking = sales.set_index("shop")["sold"]
best_first = sales.sort_values("sold")
shuffled = [1, 2, 2]
by_name = {"b": 1, "a": 5, "c": 3}
