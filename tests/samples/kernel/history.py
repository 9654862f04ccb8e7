# %%
1 + 1
# %%
quiet = 3
quiet;
# %%
"text"
# %%
Out[1], _, __, _3, len(In), In[1], sorted(Out)
# %%
for _ in range(3):
    pass
7
# %%
_
# %%
if True:
    5
# %%
display({"b": 1, "a": [1, 2]}, None)
