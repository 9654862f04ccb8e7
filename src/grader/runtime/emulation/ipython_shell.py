"""Emulate Jupyter in the child, except for features that need user input, a system shell or the network."""

import builtins
import contextlib
import html
import io
import os
import pdb
import re
import sys
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magics.execution import ExecutionMagics
from IPython.display import display
from traitlets.config import Config

from grader.result import detect_image_type
from grader.runtime.emulation import event_loop
from grader.runtime.emulation.dataframe_display import build_table
from grader.runtime.output_capture import capture
from grader.runtime.shell_commands import SHELL_MAGICS

_MAX_PROMPTS = 100
_LINE_BREAK_TAG_PATTERN = re.compile(r"<br ?/?>|</(tr|p|li|div|h\d)>", re.IGNORECASE)
_TAG_NAMES = (
    r"a|b|big|center|code|div|em|font|h\d|hr|i|img|li|mark|ol|p|pre|small|span|strong|sub|sup|u|ul"
    r"|table|tbody|td|th|thead|tr"
)
_TAG_PATTERN = re.compile(rf"</?({_TAG_NAMES})(\s+[\w-]+=[^<>]*)?\s*/?>", re.IGNORECASE)
_MATPLOTLIB_BACKEND_MODULE = "grader.runtime.emulation.matplotlib_backend"
_original_input = input


@dataclass
class _ShellState:
    cell_count: int = 0  # non-blank cells started in this run, which is IPython's execution count
    prompt_count: int = 0  # calls of input()
    ignored_command_count: int = 0


run_state = _ShellState()


def ignore_command(*args: Any, **kwargs: Any) -> None:
    """Count a shell or install command instead of running it."""
    run_state.ignored_command_count += 1


def _do_nothing(*args: Any, **kwargs: Any) -> None:
    pass


class _TextDisplayPublisher(DisplayPublisher):
    def publish(self, data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        if text := data.get("text/plain"):
            print(text)

    clear_output = _do_nothing


class _TextDisplayHook(DisplayHook):
    write_output_prompt = log_output = finish_displayhook = _do_nothing

    @property
    def prompt_count(self) -> int:
        return run_state.cell_count

    def quiet(self) -> bool:
        return False  # `parse_cell` handles a trailing semicolon

    def write_format_data(self, format_dict: dict[str, Any], md_dict: object = None) -> None:
        if text := format_dict.get("text/plain"):
            print(text)


class _Shell(InteractiveShell):
    system = ignore_command
    enable_gui = _do_nothing

    def getoutput(self, *args: Any, **kwargs: Any) -> list[str]:
        ignore_command()
        return []


@cache
def get_shell() -> InteractiveShell:
    config = Config({"HistoryManager": {"enabled": False}})
    return _Shell.instance(config=config, display_pub_class=_TextDisplayPublisher, displayhook_class=_TextDisplayHook)  # type: ignore[no-any-return, unused-ignore]


def install_shell() -> None:
    """Configure the IPython shell, and install Jupyter's builtins and non-interactive replacements in this process."""
    main_module = sys.modules["__main__"]
    _configure_display(get_shell().display_formatter)
    _configure_magics(get_shell())
    sys.modules["__main__"] = sys.modules["grader.sandbox.fork_server"] = main_module
    vars(builtins).update(display=display, get_ipython=get_shell, input=_simulate_input)
    sys.breakpointhook = pdb.set_trace = _do_nothing
    for name in ("micropip", "piplite"):
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(install=_ignore_install)


def create_namespace() -> dict[str, Any]:
    """Reset the shell for a new run, and return the globals of a fresh `__main__` module."""
    ipython: Any = get_shell()
    module = ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    sys.modules["__main__"] = ipython.user_module = module
    ipython.user_ns = vars(module)
    history, hook = ipython.history_manager, ipython.displayhook
    history.input_hist_parsed[:] = history.input_hist_raw[:] = [""]
    history.output_hist.clear()
    hook._ = hook.__ = hook.___ = ""
    ipython.user_ns_hidden.clear()
    ipython.init_user_ns()
    for name in ("exit", "quit", "open"):  # IPython's versions would act on a kernel
        vars(module).pop(name, None)
    run_state.cell_count = run_state.prompt_count = run_state.ignored_command_count = 0
    sys.stdin = _EmptyStdin()
    event_loop.cancel_tasks()
    return vars(module)


def begin_cell(source: str, keep_input: bool) -> None:
    """Advance the execution count that numbers `In` and `Out`, and store `source` in `In` if `keep_input`."""
    if source.strip():
        run_state.cell_count += 1
        if keep_input:
            ipython: Any = get_shell()
            ipython.history_manager.store_inputs(run_state.cell_count, source)


def echo_value(value: object) -> None:
    """Display `value`, the result of a cell's last expression, and store it in `Out` and `_`."""
    get_shell().displayhook(value)


def show_figures() -> None:
    """Capture and close all open figures, if the matplotlib backend is loaded."""
    if backend := sys.modules.get(_MATPLOTLIB_BACKEND_MODULE):
        backend.show()


def _configure_display(formatter: Any) -> None:
    formatter.active_types = ["text/plain"]
    formatter.mimebundle_formatter.enabled = formatter.ipython_display_formatter.enabled = False
    register_formatter = formatter.formatters["text/plain"].for_type_by_name
    register_formatter(
        "IPython.core.display",
        "TextDisplayObject",
        lambda value, printer, _: printer.text(_strip_html_tags(str(value.data))),
    )
    register_formatter("pandas.io.formats.style", "Styler", lambda value, printer, _: printer.text(str(value.data)))
    register_formatter("matplotlib.figure", "Figure", lambda value, printer, _: _show_figure(value))
    register_formatter("IPython.core.display", "Image", lambda value, printer, _: _show_image(value))
    for module_name in ("pandas", "pandas.core.frame"):  # DataFrame.__module__ is the latter before pandas 3
        register_formatter(
            module_name,
            "DataFrame",
            lambda value, printer, _: printer.text(_render_dataframe(value, is_top_level=len(printer.stack) == 1)),
        )


def _show_image(image: Any) -> None:
    if not isinstance(image.data, bytes) or not detect_image_type(image.data):
        capture.report_omitted_figure("it is not among your files, or is no PNG, JPEG or GIF")
    elif capture.can_add_image():
        capture.add_image(image.data)


def _render_dataframe(dataframe: Any, is_top_level: bool) -> str:
    """Return the text of `dataframe`, which a check may search for, and also capture a table if `is_top_level`."""
    plain_text = repr(dataframe)
    if is_top_level and capture.table_quota and (table := build_table(dataframe, plain_text)):
        capture.table_quota -= 1
        capture.tables.append(table)
    return plain_text


def _show_figure(figure: Any) -> None:
    from grader.runtime.emulation import matplotlib_backend

    matplotlib_backend.capture_figure(figure)
    matplotlib_backend.Gcf.destroy_fig(figure)  # type: ignore[attr-defined]


def _strip_html_tags(markup: str) -> str:
    """Remove only known tags from `markup`, since Markdown may contain text such as `FP < FN and recall > 0.8`."""
    return html.unescape(_TAG_PATTERN.sub(" ", _LINE_BREAK_TAG_PATTERN.sub("\n", markup)))


def _configure_magics(ipython: Any) -> None:
    def load_extension(line: str) -> None:
        with contextlib.suppress(ImportError):
            if line.strip() != "autoreload":
                ipython.extension_manager.load_extension(line.strip())

    timeit = ExecutionMagics(ipython).timeit
    line_magics, cell_magics = ipython.magics_manager.magics["line"], ipython.magics_manager.magics["cell"]
    line_magics |= dict.fromkeys(("pip", "conda", "mamba", "micromamba", "uv"), ignore_command)
    cell_magics |= dict.fromkeys(SHELL_MAGICS, ignore_command)
    line_magics |= dict.fromkeys(
        ("matplotlib", "autoreload", "aimport", "config", "debug", "pdb", "store", "clear"), _do_nothing
    )
    line_magics |= {
        "cd": _change_directory,
        "pushd": _change_directory,
        "popd": _do_nothing,
        "dhist": _do_nothing,
        "reset": _reset_namespace,
    }
    line_magics |= dict.fromkeys(("load_ext", "reload_ext"), load_extension)
    line_magics["timeit"] = lambda code: timeit("-n1 -r1 " + re.sub(r"-[nr] ?\d+\s+", "", code))


def _change_directory(line: str) -> None:
    """Implement `%cd`. IPython's version writes a history to the student's namespace and to an inaccessible profile."""
    try:
        os.chdir(os.path.expanduser(line.removeprefix("-q").strip(" '\"") or "~"))
    except OSError as error:
        print(error)


def _reset_namespace(line: str) -> None:
    """Implement `%reset`: delete the student's variables if `line` contains only flags."""
    if all(word.startswith("-") for word in line.split()):
        shell = get_shell()
        for name in [name for name in shell.user_ns if name not in shell.user_ns_hidden and name[:2] != "__"]:
            del shell.user_ns[name]


class _EmptyStdin(io.StringIO):
    close = _do_nothing  # exit() closes stdin


def _simulate_input(prompt: object = "") -> str:
    """Return an empty string, as if the user pressed Enter. After `_MAX_PROMPTS` calls, raise EOFError to end loops."""
    if capture.is_under_pytest:  # a test may supply `sys.stdin`
        return _original_input(prompt)
    run_state.prompt_count += 1
    if run_state.prompt_count > _MAX_PROMPTS:
        raise EOFError("nobody can type an answer during grading")
    print(prompt)
    return ""


class _CompletedAwaitable:
    """The result of a stubbed install, which may be awaited or discarded."""

    def __await__(self) -> Any:
        return iter(())


def _ignore_install(*args: Any, **kwargs: Any) -> _CompletedAwaitable:
    ignore_command()
    return _CompletedAwaitable()
