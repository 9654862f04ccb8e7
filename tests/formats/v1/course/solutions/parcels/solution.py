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
why = "An outlier drags the sum along, but not the middle."
