malignant, flagged = y_test == 0, y_pred == 0
accuracy, precision, recall = (y_test == y_pred).mean(), malignant[flagged].mean(), flagged[malignant].mean()
print({"accuracy": accuracy, "precision": precision, "recall": recall})
most_important = "Sensitivity"
