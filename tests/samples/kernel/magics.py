# %%
%%capture caught
print("unseen")
# %%
caught.stdout
# %%
%%writefile helper.py
def triple(x):
    return 3 * x
# %%
from helper import triple
%env LEVEL=3
import os
triple(int(os.environ["LEVEL"]))
# %%
    indented = 1
    indented
# %%
>>> pasted = 2
>>> pasted
# %%
gone = 1
%xdel gone
"gone" in dir()
