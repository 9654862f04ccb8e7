baseline = 0.627


def counts_at(y_true, scores, t):
    pairs = [(label, score >= t) for label, score in zip(y_true, scores)]
    return [pairs.count(pair) for pair in ((1, True), (1, False), (0, True), (0, False))]


def precision_at(y_true, scores, t):
    return y_true[scores >= t].mean() if (scores >= t).any() else 0


def recall_at(y_true, scores, t):
    tp, fn, fp, tn = counts_at(y_true, scores, t)
    return tp / max(1, tp + fn)


safe_threshold = 0.0078
false_alarms = 45
