"""Track the code that did not run because of the grading environment, and every name that may depend on it.

This is a forward taint analysis over top-level statements. It starts only once something has been skipped.
"""

import ast
import contextlib
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from IPython.core.error import UsageError

from grader.result import replace_surrogates
from grader.runtime import cell_parser
from grader.runtime.access_analysis import DISPLAY_LIBRARIES, AccessAnalyzer
from grader.runtime.cell_parser import Statement
from grader.runtime.protocol import MAX_SKIPPED, SkippedCode, SkipReason, SourceLine
from grader.runtime.shell_commands import (
    SHELL_MAGICS,
    CommandEffects,
    classify_shell_script,
    find_ipython_calls,
    inline_python_magics,
)
from grader.submission import name_analysis

_MAX_NAMES = 1_000
_FILE_SEARCH_PATTERN = re.compile(r"\b(i?glob|rglob|listdir|scandir|iterdir|walk|exists|isfile|is_file|isdir|is_dir)\(")
_FILE_NAME_PATTERN = re.compile(r"[\w-]{1,100}\.[A-Za-z]\w{0,9}\b")
_JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Raise)
_IMPORTS = (ast.Import, ast.ImportFrom)


@dataclass(eq=False)
class _Taint:
    """One piece of skipped code, with the variables and output that depend on it."""

    line: SourceLine
    reason: SkipReason
    subject: str
    live_names: set[str] = field(default_factory=set)  # variables whose current values may be affected
    all_names: set[str] = field(default_factory=set)  # also includes variables that were reassigned since
    printed_words: set[str] = field(default_factory=set)
    defines_unknown_names: bool = False
    is_display_only: bool = False
    effects: CommandEffects = field(default_factory=CommandEffects)
    file_names: set[str] = field(default_factory=set)  # file names that appear in the shell command


class SkipTracker:
    """Observes each statement of a run, and reports the skipped code with its dependents."""

    def __init__(self, namespace: dict[str, Any], platform_globals: tuple[str, ...]) -> None:
        self._namespace, self._platform_globals = namespace, platform_globals
        self._analyzer = AccessAnalyzer(namespace)
        self._taints: list[_Taint] = []

    def record_statement(
        self, statement: Statement, error: BaseException | None, aborted_statements: list[Statement]
    ) -> None:
        """Record that `statement` ran, or raised `error`.

        `aborted_statements` is the rest of its cell if `error` aborted the cell, and is otherwise empty.
        """
        if statement.is_definition and not statement.is_import:
            self._analyzer.definitions.update(dict.fromkeys(statement.bound_names, statement.node))
        if not (self._taints or error or "import" in statement.source or "get_ipython" in statement.source):
            return
        with contextlib.suppress(RecursionError):  # an expression that is nested very deeply
            if "get_ipython" in statement.source:
                statement = Statement(inline_python_magics(statement.node), statement.cell, statement.source, False)
            matching_taints = [
                taint for taint in self._taints if self._propagate_taint(taint, statement, error, aborted_statements)
            ]
            if len(self._taints) < MAX_SKIPPED:
                self._find_new_taints(statement, None if matching_taints else error, aborted_statements)

    def get_skipped_code(self) -> list[SkippedCode]:
        """Return the skipped code that may have affected any name or any output."""
        skipped_code = []
        for taint in self._taints[:MAX_SKIPPED]:
            # A function that was defined earlier is affected too, when a check calls it.
            callers = {
                name
                for name, definition in self._analyzer.definitions.items()
                if taint.live_names and taint.live_names & self._analyzer.get_reads(definition)
            }
            affected_names = callers | (taint.live_names if taint.reason == "written-file" else taint.all_names)
            if affected_names or taint.printed_words or taint.defines_unknown_names or taint.effects.creates_files:
                skipped_code.append(
                    SkippedCode(
                        taint.line,
                        taint.reason,
                        replace_surrogates(taint.subject[:100]),
                        _limit_names(affected_names),
                        _limit_names(taint.printed_words),
                        taint.defines_unknown_names,
                        taint.effects.creates_files,
                    )
                )
        return skipped_code

    def _propagate_taint(
        self, taint: _Taint, statement: Statement, error: BaseException | None, aborted_statements: list[Statement]
    ) -> bool:
        """Update `taint` for a later statement, and return whether that statement depends on it."""
        node = statement.node
        if taint.reason == "written-file":  # the notebook's variables were never set, so nothing follows from them
            is_run_magic = (
                "get_ipython" in statement.source and "'run'" in statement.source and taint.subject in statement.source
            )
            is_star_import = statement.is_import and "*" in statement.bound_names
            if is_run_magic or is_star_import:
                taint.live_names.clear()
            else:
                taint.live_names -= name_analysis.find_overwritten_names(node)
            return False
        reads_files = self._has_file_dependency(taint, statement, error)
        is_missing_name = taint.defines_unknown_names and isinstance(error, NameError)
        is_missing_accessor = isinstance(error, AttributeError) and error.name == taint.subject  # as in `df.swifter`
        is_affected = reads_files or is_missing_name or is_missing_accessor
        if not is_affected and not taint.live_names & self._analyzer.get_reads(node):
            if not error and (statement.is_definition or isinstance(node, ast.Assign)):
                taint.live_names -= name_analysis.find_overwritten_names(node)
            return False
        if error or reads_files:
            self._add_statements(taint, [node, *(aborted_statement.node for aborted_statement in aborted_statements)])
        else:
            name_count = -1
            while name_count < len(taint.live_names):  # iterate to a fixed point within the block
                name_count = len(taint.live_names)
                self._add_statements(taint, self._find_dependents(taint, node))
        return True

    def _has_file_dependency(self, taint: _Taint, statement: Statement, error: BaseException | None) -> bool:
        if not taint.effects.creates_files:
            return False
        if isinstance(error, OSError) or _FILE_SEARCH_PATTERN.search(statement.source):
            return True
        return taint.effects.is_arbitrary and any(name in statement.source for name in taint.file_names)

    def _find_dependents(self, taint: _Taint, node: ast.stmt, callers: tuple[str, ...] = ()) -> Iterator[ast.stmt]:
        """Yield `node` if it depends on `taint`, or only the nested statements that do if its header does not.

        A call such as `main()` counts as a block. `callers` names the functions that are being followed.
        """
        if not taint.live_names & self._analyzer.get_reads(node):
            return
        body: list[ast.stmt] = []
        match node:
            case ast.Expr(ast.Call(ast.Name(name), [], [])) if name not in callers:
                if isinstance(definition := self._analyzer.definitions.get(name), ast.FunctionDef):
                    body, callers = definition.body, (*callers, name)
            case ast.For() | ast.While() | ast.If() | ast.With() | ast.Try():
                children = list(ast.iter_child_nodes(node))
                header = [child for child in children if not isinstance(child, ast.stmt)]
                if not any(taint.live_names & self._analyzer.get_reads(header_node) for header_node in header):
                    body = [child for child in children if isinstance(child, ast.stmt)]
        dependents = [dependent for child in body for dependent in self._find_dependents(taint, child, callers)]
        controls_flow = any(isinstance(child, _JUMPS) for dependent in dependents for child in ast.walk(dependent))
        yield from [node] if controls_flow or not body else dependents

    def _add_statements(self, taint: _Taint, nodes: Iterable[ast.stmt]) -> None:
        """Add the names that `nodes` write, and the words that they may print, to `taint`."""
        for node in nodes:
            writes, reads = self._analyzer.get_writes(node), self._analyzer.get_reads(node)
            if "*" in writes and not taint.is_display_only:
                taint.defines_unknown_names = True
            if taint.is_display_only and isinstance(node, ast.Assign | ast.Import | ast.ImportFrom):
                self._analyzer.display_names |= writes
            taint.live_names |= writes
            taint.all_names |= writes
            if reads & {"print", "display"} or (isinstance(node, ast.Expr) and not taint.is_display_only):
                taint.printed_words.update(re.findall(r"\w+", ast.unparse(node)))

    def _find_new_taints(
        self, statement: Statement, error: BaseException | None, aborted_statements: list[Statement]
    ) -> None:
        line = SourceLine(statement.cell, statement.line)
        nodes = [statement.node, *(aborted_statement.node for aborted_statement in aborted_statements)]
        library = _get_missing_library(error) or _find_missing_import(statement)
        if isinstance(error, NameError) and error.name in self._platform_globals:
            library = error.name or ""
        if library:
            taint = _Taint(line, "library", library, is_display_only=library.partition(".")[0] in DISPLAY_LIBRARIES)
            self._taints.append(taint)
            self._add_statements(taint, nodes)
        for method, arguments in find_ipython_calls(statement.node):
            if command_taint := self._classify_command(line, method, arguments, error):
                self._taints.append(command_taint)
                if error and command_taint.reason == "magic":  # the error also aborted the enclosing loop or cell
                    is_bare_magic = isinstance(statement.node, ast.Expr)
                    self._add_statements(command_taint, nodes[1:] if is_bare_magic else nodes)
                elif isinstance(statement.node, ast.Assign):
                    self._add_statements(command_taint, [statement.node])

    def _classify_command(
        self, line: SourceLine, method: str, arguments: list[str], error: BaseException | None
    ) -> _Taint | None:
        """Return the taint of the call `get_ipython().<method>(*arguments)`, or None if that ran as in Jupyter."""
        name, code = arguments[0], "\n".join(arguments[1:])
        if method in ("system", "getoutput") or (method == "run_cell_magic" and name in SHELL_MAGICS):
            script = arguments[-1]
            subject = f"%%{name}" if method == "run_cell_magic" else f"!{script}"
            effects = classify_shell_script(script)
            file_names = set(_FILE_NAME_PATTERN.findall(script))
            taint = _Taint(line, "command", subject, effects=effects, file_names=file_names)
            if effects.is_arbitrary:
                taint.printed_words.update(re.findall(r"\w+", script))
            return taint
        if method == "run_cell_magic" and name in ("writefile", "file") and not error:
            return _Taint(line, "written-file", "".join(arguments[1].split()[-1:]), self._guess_writes(arguments[-1]))
        is_missing_script = name == "run" and "not found" in str(error) and not isinstance(error, NameError)
        if not isinstance(error, UsageError | ImportError) and not is_missing_script:
            return None
        taint = _Taint(line, "magic", f"%%{name}" if method == "run_cell_magic" else f"%{name}")
        taint.defines_unknown_names = is_missing_script
        taint.live_names = self._guess_writes(arguments[-1])
        if method == "run_cell_magic":  # as in `%%sql result <<` or `%%R -o result`
            taint.live_names.update(re.findall(r"[^\W\d]\w*", arguments[1]))
            taint.live_names.update(re.findall(r"(\w+)(?:\(.*\):| *<-| *<<)", arguments[-1]))
        taint.all_names = set(taint.live_names)
        if re.search(r"\b(print|display)\b", code):
            taint.printed_words.update(re.findall(r"\w+", code))
        return taint

    def _guess_writes(self, source: str) -> set[str]:
        try:
            return {name for node in ast.parse(source.strip()).body for name in self._analyzer.get_writes(node)}
        except cell_parser.PARSE_ERRORS:
            return set(cell_parser.guess_assigned_names(source))


def _get_missing_library(error: BaseException | None) -> str:
    """Return the library that `error` reports as missing, or an empty string.

    Importing a nonexistent name from an installed module is the student's error, and does not count.
    """
    if isinstance(error, ImportError) and not getattr(error, "name_from", None):
        match = re.search(r"['`]([\w.-]+)['`]", str(error))
        return error.name or (match[1] if match else "an optional dependency")
    return ""


def _find_missing_import(statement: Statement) -> str:
    """Return a module that is not installed and whose import raises nothing yet: in a function, or under `try`."""
    if statement.is_import or "import" not in statement.source:
        return ""
    for node in ast.walk(statement.node):
        if isinstance(node, _IMPORTS):
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            for package in (module.partition(".")[0] for module in modules):
                if package and package not in sys.modules and not importlib.util.find_spec(package):
                    return package
    return ""


def _limit_names(variable_names: set[str]) -> list[str]:
    return [replace_surrogates(name[:100]) for name in sorted(variable_names)[:_MAX_NAMES]]
