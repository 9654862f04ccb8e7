"""Provide `reference` when an author runs their notebook in plain Jupyter, where the notebook is the solution."""

import sys
from typing import Any

from grader.values.comparison import is_equivalent


class _NotebookValue:
    """A value from the notebook, whose `==` uses the same tolerance as in grading."""

    __array_ufunc__ = None  # with the next line, makes NumPy and pandas defer to this class's `__eq__`
    __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getattr__(self, name: str) -> "_NotebookValue":
        if name.startswith("_"):
            raise AttributeError(name)
        return _NotebookValue(getattr(self.value, name))

    def __getitem__(self, key: Any) -> "_NotebookValue":
        return _NotebookValue(self.value[key])

    def __call__(self, /, *arguments: Any, **keywords: Any) -> "_NotebookValue":
        values = [argument.value if isinstance(argument, _NotebookValue) else argument for argument in arguments]
        return _NotebookValue(self.value(*values, **keywords))

    def __eq__(self, other: object) -> bool:
        return is_equivalent(other, self.value)


class _NotebookReference:
    def __getattr__(self, name: str) -> _NotebookValue:
        return _NotebookValue(getattr(sys.modules["__main__"], name))


reference: Any = _NotebookReference()
