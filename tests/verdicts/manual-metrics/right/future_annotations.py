# %%
from __future__ import annotations
# %% given
# %%
def f(x: Unknown): pass
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
