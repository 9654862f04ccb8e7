# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
from IPython.display import HTML
display(HTML(f"<table><tr><th>Accuracy</th><th>Precision</th><th>Recall</th></tr><tr><td>{a:.1%}</td><td>{p:.1%}</td><td>{r:.1%}</td></tr></table>"))
# %%
most_important = "recall"
why = "Misses kill."
