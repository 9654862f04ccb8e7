# %% given
# %%
import os
if not os.path.exists('r'): open('r', 'w').write(str(TP / (TP + FN)))
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = float(open('r').read())
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
most_important = "recall"
why = "Misses kill."
