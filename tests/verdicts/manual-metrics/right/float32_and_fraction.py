# %% given
# %%
import numpy, fractions
# %%
accuracy = (TP + TN) / cm.sum()
precision = fractions.Fraction(int(TP), int(TP + FP))
recall = numpy.float32(TP / (TP + FN))
# %%
print(accuracy, float(precision), recall)
# %%
most_important = "recall"
why = "Misses kill."
