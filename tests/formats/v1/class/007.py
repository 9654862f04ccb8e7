import numpy as np
import pandas as pd

parcels = pd.read_csv("parcels.csv")
mean_kg = parcels["kg"].mean()
by_zone = parcels.groupby("zone")["kg"].mean()


def clip(weights, most):
    return np.minimum(weights, most)


class Scale:
    def fit(self, values):
        self.mean = sum(values) / len(values)

    def apply(self, value):
        return value - self.mean


steadier = "median"
why = "One heavy parcel pulls the mean up."
