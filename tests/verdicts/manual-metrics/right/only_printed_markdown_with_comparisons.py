# notes = ["other-name"]
# %% given
# %%
a, p, r = (TP + TN) / cm.sum(), TP / (TP + FP), TP / (TP + FN)
# %%
from IPython.display import Markdown
display(Markdown(f"FP<FN, so **precision** {p:.2f} is above <b>recall</b> {r:.2f}, and TN>TP lifts accuracy {a:.2f}"))
# %%
most_important = "recall"
why = "Misses kill."
