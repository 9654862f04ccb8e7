# %% given
# %% solution
# %%
metric_for_fraud = "F₁"
