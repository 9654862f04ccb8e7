"""Patch a library as soon as it is imported, without importing it."""

import importlib.machinery
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType

ModulePatch = Callable[[ModuleType], None]


def install_patches(patches: Mapping[str, ModulePatch]) -> None:
    """Apply each of `patches` to the module of that name: now if it is loaded, and otherwise when it is imported."""
    for name, patch in patches.items():
        if name in sys.modules:
            patch(sys.modules[name])
    sys.meta_path.insert(0, _PatchingFinder(patches))


class _PatchingFinder:
    def __init__(self, patches: Mapping[str, ModulePatch]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in self._patches else None
        if spec and spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _PatchingLoader(name, spec.origin, self._patches[name])
            return spec
        return None


class _PatchingLoader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, patch: ModulePatch) -> None:
        super().__init__(name, path)
        self._patch = patch

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._patch(module)
