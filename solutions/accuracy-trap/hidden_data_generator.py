"""Generate the emails of the hidden variant."""

import numpy as np

PUBLIC_ACCURACIES = (0.99, 0.885, 607 / 847)
PUBLIC_RECALLS = (0, 0.4, 140 / 170)
MIN_DIFFERENCE = 0.02  # more than rounding to two decimals can bridge


def draw_counts(random_state):
    """Return tp, fn, fp and tn, such that no public answer or other metric passes for the accuracy or the recall."""
    while True:
        # The recall stays above 0.1, below which rounding to two decimals could cost over 5% and so fail.
        tp, fn, fp, tn = (random_state.randint(*bounds) for bounds in ((50, 400), (20, 350), (20, 600), (400, 1200)))
        accuracy, recall, precision = (tp + tn) / (tp + fn + fp + tn), tp / (tp + fn), tp / (tp + fp)
        differences = [accuracy - other for other in (*PUBLIC_ACCURACIES, recall, precision)]
        differences += [recall - other for other in (*PUBLIC_RECALLS, precision)]
        if min(map(abs, differences)) > MIN_DIFFERENCE:
            return tp, fn, fp, tn


def generate_files(random_state):
    rows = random_state.permutation(np.repeat(["1,1", "1,0", "0,1", "0,0"], draw_counts(random_state)))
    return {"unseen/emails.csv": "\n".join(["spam,flagged", *rows]) + "\n"}
