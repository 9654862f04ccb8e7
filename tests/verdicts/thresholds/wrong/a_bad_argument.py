# fails = ["false_alarms"]
# finding = "exception"
# blames = "false_alarms = counts_at(y, scores, safe_threshold)[2]"
# notes = ["blank-answer"]
# notes_as_script = []
# %% given
# %%
baseline = (y == 0).mean()


def counts_at(y_true, scores, t):
    actual, flagged = y_true == 1, scores >= t
    return (actual & flagged).sum(), (actual & ~flagged).sum(), (~actual & flagged).sum(), (~actual & ~flagged).sum()


def precision_at(y_true, scores, t):
    tp, _, fp, _ = counts_at(y_true, scores, t)
    return tp / (tp + fp) if tp + fp else 0.0


def recall_at(y_true, scores, t):
    tp, fn, _, _ = counts_at(y_true, scores, t)
    return tp / (tp + fn) if tp + fn else 0.0


safe_threshold = scores[y_test == 1].min()
false_alarms = counts_at(y, scores, safe_threshold)[2]

screening_threshold = 0.1
reason = "It catches 61 of 64 tumours for 13 false alarms, and a false alarm costs only a second test."
