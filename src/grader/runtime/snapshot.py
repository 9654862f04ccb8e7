"""Save the state after an exercise's provided code, and restore it instead of running that code again."""

import ast
import contextlib
import importlib
import io
import itertools
import os
import pickle
import pkgutil
import random
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy
from IPython.display import display
from numpy.lib.array_utils import byte_bounds

from grader.exercise.overrides import Override
from grader.runtime import cell_parser, library_perturbation, rng_seeding
from grader.runtime.cell_parser import Statement
from grader.runtime.emulation import ipython_shell
from grader.runtime.output_capture import capture
from grader.runtime.overrides import apply_overrides
from grader.runtime.protocol import PARSING, Position, Snapshot
from grader.submission.generated_cells import SETUP_CELL_SOURCE
from grader.submission.parser import Submission

_MAX_STATE_BYTES = 256 * 2**20


class StatementEffect(NamedTuple):
    """The output of a statement, which is replayed when the statement is restored from a snapshot."""

    stdout: str
    echoed_value: object


class SnapshotState(NamedTuple):
    """The contents of `Snapshot.state`."""

    variables: dict[str, Any]
    effects: list[StatementEffect]
    random_state: Any  # Python's, then NumPy's
    used_library: bool


class _UnsafeSnapshotError(Exception):
    """A restored copy of the state would not behave exactly like the original."""


def iter_leading_statements(submission: Submission) -> Iterator[tuple[Position, Statement]]:
    """Yield the statements of `submission` up to the first cell that fails to parse, except the setup cell."""
    with contextlib.suppress(*cell_parser.PARSE_ERRORS):
        for cell_number, cell in enumerate(submission.cells, 1):
            for index, statement in enumerate(
                cell_parser.parse_cell(cell_number, cell.source, submission.displays_last_expression)
            ):
                if statement.source != SETUP_CELL_SOURCE:
                    yield Position(cell_number, index), statement


def create_snapshot(
    starter: Submission, namespace: dict[str, Any], answer_names: set[str], overrides: dict[str, Override]
) -> Snapshot | None:
    """Run the leading statements of `starter` that only set variables or print, and pickle the resulting state.

    Stop at the first statement that sets one of `answer_names`. Return None if the state cannot be restored exactly.
    """
    statement_keys, effects, initial_files = [], [], _list_file_mtimes()
    initial_names = set(namespace)
    import_paths: dict[int, str] = {}  # by the id of each object that was imported from a module
    try:
        for position, statement in iter_leading_statements(starter):
            sets_answer = any(name.lower() in answer_names for name in statement.bound_names)
            if not _can_snapshot_statement(statement, namespace) or sets_answer:
                break
            if not initial_names.isdisjoint(statement.used_names):  # such as Out, which is not populated here
                break
            value = eval(apply_overrides(statement, overrides, namespace).compile_code(0, frozenset()), namespace)
            if value is not None:
                display(value)
            import_paths |= _find_import_paths(statement.node)
            capture.outputs = []
            capture.collect_output(position)
            if any(output.stderr or output.images for output in capture.outputs):
                raise _UnsafeSnapshotError
            statement_keys.append(statement.key)
            effects.append(StatementEffect("".join(output.stdout for output in capture.outputs), value))
        if (
            not statement_keys
            or _list_file_mtimes() != initial_files
            or ipython_shell.run_state.ignored_command_count
            or ipython_shell.run_state.prompt_count
            or rng_seeding.run_state.generator_count  # a snapshot does not restore this count
        ):
            raise _UnsafeSnapshotError
        variables = {name: variable for name, variable in namespace.items() if name not in initial_names}
        random_state = random.getstate(), numpy.random.get_state()
        state = SnapshotState(variables, effects, random_state, library_perturbation.run_state.used_library)
        return Snapshot(statement_keys, _pickle_state(state, import_paths))
    except Exception:
        return None


def restore_snapshot(
    snapshot: Snapshot, submission: Submission, namespace: dict[str, Any], skipped_positions: list[Position]
) -> dict[Position, StatementEffect]:
    """Load `snapshot` into `namespace`, and return the effects to replay for the statements that it replaces.

    Do nothing and return {} unless `submission` starts with the snapshot's statements and none of them is skipped.
    """
    if any(position.statement == PARSING for position in skipped_positions):  # parsing would hang again
        return {}
    positions = []
    for key, (position, statement) in zip(snapshot.statement_keys, iter_leading_statements(submission), strict=False):
        if statement.key != key:
            break
        positions.append(position)
    if len(positions) < len(snapshot.statement_keys) or submission.helper_files:  # a helper may replace a data file
        return {}
    if any(position <= positions[-1] for position in skipped_positions):
        return {}
    variables, effects, random_state, library_perturbation.run_state.used_library = pickle.loads(snapshot.state)
    namespace.update(variables)
    random.setstate(random_state[0])
    numpy.random.set_state(random_state[1])
    return dict(zip(positions, effects, strict=True))


def replay_effect(effect: StatementEffect, position: Position) -> None:
    """Reproduce the output of the restored statement at `position`."""
    if effect.stdout:
        sys.stdout.write(effect.stdout)
    if effect.echoed_value is not None:
        ipython_shell.get_shell().displayhook.update_user_ns(effect.echoed_value)
    capture.collect_output(position)


def _can_snapshot_statement(statement: Statement, namespace: dict[str, Any]) -> bool:
    """Return whether `statement` is an import, an assignment to names, a print, or a method call on a non-module."""
    match statement.node:
        case ast.ImportFrom(module="__future__"):
            return False
        case ast.Import() | ast.ImportFrom():
            return True
        case ast.Assign(targets=targets):
            return not any(
                isinstance(node, ast.Attribute | ast.Subscript) for target in targets for node in ast.walk(target)
            )
        case ast.Expr(ast.Call(ast.Name("print"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(receiver_name)))):
            return not isinstance(namespace.get(receiver_name), ModuleType)
    return False


def _find_import_paths(node: ast.stmt) -> dict[int, str]:
    """Return "module:name" by the id of each object that `node`, which has just run, imported by name."""
    if not isinstance(node, ast.ImportFrom):
        return {}
    paths = [f"{node.module}:{alias.name}" for alias in node.names if alias.name != "*"]
    return {id(pkgutil.resolve_name(path)): path for path in paths}


def _list_file_mtimes() -> set[tuple[str, int]]:
    paths = [
        os.path.join(directory, name)
        for directory, subdirectories, filenames in os.walk(".")
        for name in subdirectories + filenames
    ]
    return {(path, os.stat(path).st_mtime_ns) for path in paths}


class _SnapshotPickler(pickle.Pickler):
    """Pickles what was imported by name, collects arrays, and rejects objects that do not survive pickling exactly."""

    def __init__(self, file: io.BytesIO, import_paths: dict[int, str]) -> None:
        super().__init__(file, protocol=5)
        self._import_paths = import_paths
        self.arrays: list[Any] = []

    def persistent_id(self, obj: Any) -> None:
        if isinstance(obj, set | frozenset) and len(obj) > 1:  # a copy may iterate in another order
            raise _UnsafeSnapshotError

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, ModuleType):
            return importlib.import_module, (obj.__name__,)
        if id(obj) in self._import_paths and not isinstance(obj, type | FunctionType | BuiltinFunctionType):
            return pkgutil.resolve_name, (self._import_paths[id(obj)],)  # a copy of `mock.ANY` would be another object
        if type(obj).__module__.startswith("matplotlib") or (isinstance(obj, FunctionType) and "<" in obj.__name__):
            raise _UnsafeSnapshotError
        if type(obj).__name__ == "ndarray" and obj.size:
            self.arrays.append(obj)
        return NotImplemented


def _pickle_state(state: object, import_paths: dict[int, str]) -> bytes:
    buffer = io.BytesIO()
    pickler = _SnapshotPickler(buffer, import_paths)
    pickler.dump(state)
    if buffer.tell() > _MAX_STATE_BYTES:
        raise _UnsafeSnapshotError
    # Reject overlapping arrays: after unpickling, a view and its base would no longer share memory.
    bounds = sorted(map(byte_bounds, pickler.arrays))
    if any(start < end for (_, end), (start, _) in itertools.pairwise(bounds)):
        raise _UnsafeSnapshotError
    pickle.loads(buffer.getbuffer())  # an object that cannot be restored must fail here, and not for a student
    return buffer.getvalue()
