accuracy = (TP + TN) / (TP + FN + FP + TN)
precision = TP / (TP + FP)
recall = TP / (TP + FN)
print(f"accuracy {accuracy:.1%}, precision {precision:.1%}, recall {recall:.1%}")
most_important = "recall"
why = "A missed cancer goes untreated, while a false alarm is put right by the next test."
