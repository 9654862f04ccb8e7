from sklearn.metrics import recall_score


def main():
    assert (TP, FN) == (38, 5)
    print(f"Accuracy:  {cm.trace() / cm.sum():.2%}")
    print(f"Precision: {TP / (TP + FP):.2%}")
    print(f"Recall:    {TP} / {TP + FN} = {TP / (TP + FN):.2%}")
    print("Recall according to scikit-learn:", recall_score(y_test, y_pred, pos_label=0))


if __name__ == "__main__":
    main()
most_important = "recall"
