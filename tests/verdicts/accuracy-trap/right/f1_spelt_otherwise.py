# %% given
# %% solution
# %%
metric_for_fraud = "F-1 score"
