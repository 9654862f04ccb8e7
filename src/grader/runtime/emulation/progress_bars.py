"""Make tqdm and rich count progress as usual but draw nothing: a bar needs a screen, and its timings never repeat."""

import io
import sys
from functools import wraps
from types import ModuleType
from typing import Any

_FILE_ARGUMENT_INDEX = 4  # in tqdm(iterable, desc, total, leave, file, ...)


class _NullFile(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def _suppress_tqdm_output(module: ModuleType) -> None:
    """Redirect every bar. `disable=True` would also stop its counter, which a loop may read."""
    original_init = module.tqdm.__init__

    @wraps(original_init)
    def init_without_output(self: Any, *args: Any, display: bool = True, **kwargs: Any) -> None:
        if len(args) > _FILE_ARGUMENT_INDEX:
            args = (*args[:_FILE_ARGUMENT_INDEX], _NullFile(), *args[_FILE_ARGUMENT_INDEX + 1 :])
        else:
            kwargs["file"] = _NullFile()
        original_init(self, *args, **kwargs)

    module.tqdm.__init__ = init_without_output
    module.tqdm.display = lambda self, msg=None, pos=None, **kwargs: True
    module.tqdm.monitor_interval = 0  # no background thread


def _use_console_tqdm(module: ModuleType) -> None:
    """Replace the bars of `module`, which need ipywidgets or a window, with the console's."""
    console_module = sys.modules["tqdm.std"]
    for name in module.__all__:
        setattr(module, name, console_module.trange if name.endswith("range") else console_module.tqdm)


def _suppress_rich_output(module: ModuleType) -> None:
    original_init = module.Progress.__init__

    @wraps(original_init)
    def init_without_output(self: Any, *columns: Any, **kwargs: Any) -> None:
        original_init(self, *columns, **kwargs | {"disable": True, "auto_refresh": False})

    module.Progress.__init__ = init_without_output


PATCHES = {
    "tqdm.std": _suppress_tqdm_output,
    "tqdm.notebook": _use_console_tqdm,
    "tqdm.gui": _use_console_tqdm,
    "tqdm.rich": _use_console_tqdm,
    "rich.progress": _suppress_rich_output,
}
