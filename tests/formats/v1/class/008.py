import numpy as np
import pandas as pd

parcels = pd.read_csv("parcels.csv")
mean_kg = parcels["kg"].sum()
by_zone = parcels.groupby("zone")["kg"].sum()


def clip(weights, most):
    return np.maximum(weights, most)


class Scale:
    def fit(self, values):
        self.mean = sum(values) / len(values)

    def apply(self, value):
        return value - self.mean


steadier = "average"
why = "It uses every parcel."
