# fails = ["f1", "tumour_f1"]
# fails_officially = ["f1", "tumour_f1", "hidden_1"]
# finding = "f1-as-plain-mean"
# %% given
# %%
def counts(y_true, y_pred, positive):
    actual, flagged = y_true == positive, y_pred == positive
    return (actual & flagged).sum(), (actual & ~flagged).sum(), (~actual & flagged).sum(), (~actual & ~flagged).sum()


def precision(tp, fn, fp, tn):
    return tp / (tp + fp) if tp + fp else 0.0


def recall(tp, fn, fp, tn):
    return tp / (tp + fn) if tp + fn else 0.0


def f1(tp, fn, fp, tn):
    return (precision(tp, fn, fp, tn) + recall(tp, fn, fp, tn)) / 2


spam_accuracy = (spam_true == spam_pred).mean()
spam_recall = recall(*counts(spam_true, spam_pred, 1))
tumour_f1 = f1(*counts(y_test, y_pred, 0))

report_precision = 1.0
report_recall = 38 / 43
report_support = 43

worse_error = "false negative"
metric_for_cancer = "recall"
metric_for_spam = "precision"
metric_for_fraud = "f1"
metric_for_balanced = "accuracy"
