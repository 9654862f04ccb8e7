"""Log each cell that a Jupyter kernel executes. `import grader` loads this module, so keep its imports minimal."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython


@dataclass(frozen=True)
class CellExecution:
    """One execution of a notebook cell."""

    id: str  # empty if the editor sends no id, or if the cell ran before `import grader`
    source: str


@dataclass
class _ExecutionLog:
    directory: Path | None = None
    executions: list[CellExecution] = field(default_factory=list)


_log = _ExecutionLog()


def start_logging() -> None:
    """Start logging, beginning with the shell's input history. Do nothing outside IPython or on a repeated call."""
    shell: Any = get_ipython()
    if shell and not _log.directory:
        _log.directory = Path(shell.starting_dir)
        history = shell.history_manager.input_hist_raw
        _log.executions = [CellExecution("", source) for source in history if source.strip()]
        shell.events.register("pre_run_cell", _record_execution)


def _record_execution(execution_info: Any) -> None:
    """Log a cell, and drop the deleted ones. JupyterLab sends `cellId` and `deletedCells` with each request."""
    kernel = getattr(get_ipython(), "kernel", None)
    metadata = (kernel.get_parent().get("metadata") or {}) if kernel else {}
    if execution_info.store_history:
        deleted_ids = set(metadata.get("deletedCells") or ())
        _log.executions = [execution for execution in _log.executions if execution.id not in deleted_ids]
        _log.executions.append(CellExecution(str(metadata.get("cellId") or ""), execution_info.raw_cell))


def get_executions() -> list[CellExecution]:
    start_logging()
    return _log.executions


def get_notebook_directory() -> Path:
    """Return the directory in which the kernel started, even if the notebook has since called `os.chdir`."""
    start_logging()
    return _log.directory or Path()
