"""Write patients.csv, the students' synthetic dataset. hidden_data_generator.py samples the same distribution."""

from pathlib import Path

import numpy as np
import pandas as pd

random_state = np.random.RandomState(4)
is_ill = (random_state.uniform(size=700) < 0.3).astype(int)
patients = {
    "age": random_state.normal(52 + 8 * is_ill, 11).round().astype(int),
    "marker": random_state.normal(0.5 + 0.16 * is_ill, 0.1).round(3),
    "platelets": random_state.normal(250 + 10 * is_ill, 60).round().astype(int),
    "density": random_state.normal(1.1 + 0.3 * is_ill, 0.2).round(2),
    "ill": is_ill,
}
pd.DataFrame(patients).to_csv(Path(__file__).with_name("patients.csv"), index=False, lineterminator="\n")
