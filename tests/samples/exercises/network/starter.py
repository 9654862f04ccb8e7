# %%
import torch
from torch import nn

# %%
net = ...
relu = ...
