# fails = ["accuracy"]
# finding = "typed-number"
# blames = "accuracy = (TP + TN) / 114"
# says = "the length of `y_test`"
# %% given
# %%
accuracy = (TP + TN) / 114
precision = TP / (TP + FP)
recall = TP / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
