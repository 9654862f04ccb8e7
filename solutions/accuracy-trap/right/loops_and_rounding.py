def counts(y_true, y_pred, positive):
    tally = [0, 0, 0, 0]
    for actual, predicted in zip(y_true, y_pred):
        tally[2 * (actual != positive) + (predicted != positive)] += 1
    return tally


def precision(tp, fn, fp, tn):
    return round(tp / (tp + fp + 1e-9), 2)


def recall(tp, fn, fp, tn):
    return round(tp / (tp + fn + 1e-9), 2)


def f1(*four):
    p, r = precision(*four), recall(*four)
    return 0 if p + r == 0 else 2 * p * r / (p + r)


tp, fn, fp, tn = counts(spam_true, spam_pred, 1)
spam_accuracy, spam_recall = (tp + tn) / len(spam_true), recall(tp, fn, fp, tn)
tumor_f1 = f1(*counts(y_test, y_pred, positive=0))
report_precision, report_recall, report_support = 1.00, 0.88, 43
worse_error = "A false negative"
metric_for_cancer, metric_for_spam, metric_for_fraud, metric_for_balanced = "Sensitivity", "Precision", "F1-score", "accuracy"
