# review = ["most_important"]
# notes = ["review"]
# %% given
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
import json
print(json.dumps({"pick": "recall", "reason": "A missed diagnosis can kill."}, indent=2))
