# %% given
# %%
from sklearn.metrics import confusion_matrix
def counts(y_true, y_pred, positive):
    return confusion_matrix(y_true, y_pred, labels=[positive, 1 - positive]).ravel()


def precision(tp, fn, fp, tn):
    return tp / (tp + fp) if tp + fp else 0.0


def recall(tp, fn, fp, tn):
    return tp / (tp + fn) if tp + fn else 0.0


def f1(tp, fn, fp, tn):
    return 2 * tp / (2 * tp + fp + fn) if tp else 0.0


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
