# %% given
# %% solution
# %%
from sklearn.metrics import f1_score, recall_score
spam_recall = recall_score(spam_true, spam_pred)
tumour_f1 = f1_score(y_test, y_pred, pos_label=0)
