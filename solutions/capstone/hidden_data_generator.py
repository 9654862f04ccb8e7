"""Generate the patients that only the hidden test reads, from the distribution that make_data.py samples."""

from statistics import NormalDist

import numpy as np
import pandas as pd

ILL_COUNT, HEALTHY_COUNT = 3000, 7000
DECIMALS = {"age": 0, "marker": 3, "platelets": 0, "density": 2}
HEALTHY_MEANS = np.array([52, 0.5, 250, 1.1])
ILLNESS_EFFECTS = np.array([8, 0.16, 10, 0.3])
STANDARD_DEVIATIONS = np.array([11, 0.1, 60, 0.2])


def sample_patients(random_state, row_count, ill):
    """Return `row_count` patients with the label `ill`, stratified along the direction that separates the classes.

    The distribution is unchanged, but a good model's recall varies less than half as much between keys.
    """
    direction = ILLNESS_EFFECTS / STANDARD_DEVIATIONS
    direction /= np.linalg.norm(direction)
    quantiles = (np.arange(row_count) + random_state.uniform(size=row_count)) / row_count
    projections = np.array([NormalDist().inv_cdf(quantile) for quantile in quantiles])
    z_scores = random_state.normal(size=(row_count, len(DECIMALS)))
    z_scores += np.outer(projections - z_scores @ direction, direction)
    patients = pd.DataFrame(HEALTHY_MEANS + ill * ILLNESS_EFFECTS + z_scores * STANDARD_DEVIATIONS, columns=[*DECIMALS])
    return patients.round(DECIMALS).astype({"age": int, "platelets": int}).assign(ill=ill)


def generate_files(random_state):
    patients = pd.concat([sample_patients(random_state, ILL_COUNT, 1), sample_patients(random_state, HEALTHY_COUNT, 0)])
    shuffled = patients.iloc[random_state.permutation(len(patients))]  # so that a row's index does not give its label
    return {"unseen.csv": shuffled.to_csv(index=False, lineterminator="\n")}
