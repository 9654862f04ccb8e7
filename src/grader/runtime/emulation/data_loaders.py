"""Make PyTorch's DataLoader load in the calling process, since a confined child cannot start its workers."""

import copy
from functools import wraps
from types import ModuleType
from typing import Any


def _load_in_process(module: ModuleType) -> None:
    """Iterate over a copy of the loader that has no workers, so that a test still reads the student's `num_workers`."""
    original_iter = module.DataLoader.__iter__

    @wraps(original_iter)
    def iterate_without_workers(self: Any) -> Any:
        if not self.num_workers:
            return original_iter(self)
        loader = copy.copy(self)
        vars(loader).update(num_workers=0, timeout=0, persistent_workers=False, prefetch_factor=None)
        return original_iter(loader)

    module.DataLoader.__iter__ = iterate_without_workers


PATCHES = {"torch.utils.data.dataloader": _load_in_process}
