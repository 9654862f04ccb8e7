# %%
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

with ThreadPool(2) as pool:
    print(pool.map(abs, range(-3, 3)))
# %%
with multiprocessing.Pool() as pool:
    print(pool.starmap(pow, [(2, 3), (3, 2)]), pool.apply_async(abs, [-1]).get(), sorted(pool.imap_unordered(abs, [-2, -1])))
# %%
pool = multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=5)
print(pool.map(len, ["a", "bc"]))
pool.close()
pool.join()
# %%
for kind in (ProcessPoolExecutor, ThreadPoolExecutor):
    with kind(max_workers=2) as executor:
        print(list(executor.map(round, [0.4, 1.6])))
# %%
from joblib import Parallel, delayed

Parallel(n_jobs=2)(delayed(abs)(n) for n in (-1, -2)), Parallel(n_jobs=2, prefer="threads")(delayed(abs)(n) for n in (-3,))
