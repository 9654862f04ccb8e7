# %%
import asyncio

async def slowly(x):
    await asyncio.sleep(0.01)
    return 2 * x

task = asyncio.create_task(slowly(1))
both = asyncio.gather(slowly(2), slowly(3))
# %%
await task, await both
# %%
async def count():
    for n in range(3):
        yield n

queue = asyncio.Queue()
async for n in count():
    await queue.put(n)
# %%
[await queue.get() for _ in range(3)]
