"""Run a submission one top-level statement at a time, with the option to pause before any statement."""

import builtins
import contextlib
from collections.abc import Iterator
from itertools import islice
from time import monotonic, sleep

from IPython.core.error import UsageError

from grader.result import replace_surrogates
from grader.runtime import cell_parser, dataset_shuffling, library_perturbation, snapshot, tracebacks, variable_lookup
from grader.runtime.cell_parser import Statement
from grader.runtime.emulation import event_loop, ipython_shell, path_redirection
from grader.runtime.execution_context import ExecutionContext
from grader.runtime.output_capture import capture
from grader.runtime.overrides import apply_overrides
from grader.runtime.protocol import (
    DRAWING,
    END,
    PARSING,
    ExecutionError,
    ExecutionErrorKind,
    Position,
    RunOutput,
    SourceLine,
    StartRun,
    VariableChange,
)
from grader.runtime.skipped_code import SkipTracker
from grader.submission.name_analysis import is_stub

_MAX_EXECUTION_ERRORS = 200
_MAX_CHANGES = 10_000
_STATEMENT_PAUSE_SECONDS = 0.15  # three polling intervals of the watchdog
_UNDEFINED = object()
_KIND_BY_EXCEPTION_NAME: dict[str, ExecutionErrorKind] = {"MemoryError": "memory", "SyntaxError": "syntax-error"}


class ProgramRunner:
    """One run of the submission on one dataset. Constructing it resets `context` for that run."""

    def __init__(self, context: ExecutionContext, request: StartRun) -> None:
        context.start_run(request)
        self.context, self.request, self.skip_list = context, request, request.skip_list
        self.submission, self.namespace = context.load_request.submission, context.namespace
        self.execution_errors: list[ExecutionError] = []
        self.stop_positions: list[Position] = []
        self.aborted_lines: list[SourceLine] = []
        self.ignored_command_lines: list[SourceLine] = []
        self.changes: list[VariableChange] = []
        self.last_values: dict[str, object] = {}
        self.known_name_count = 0
        self.compiler_flags = 0
        self.is_disk_full = False
        self.unavailable_names = set(self.submission.platform_globals)  # names that a missing library left unset
        self.skip_tracker = SkipTracker(self.namespace, self.submission.platform_globals)
        self.restored_effects: dict[Position, snapshot.StatementEffect] = {}
        self.test_cells = request.test_cells
        self._positions = self._run_cells()
        self._next_position = Position(0, 0)

    def run_until(self, stop_position: Position) -> None:
        """Run every remaining statement before `stop_position`."""
        while self._next_position < stop_position:
            self._next_position = next(self._positions, END)

    def build_output(self) -> RunOutput:
        """Return the variables, output and execution errors of the run so far."""
        if self.request.omit_values and self._next_position != END:
            return RunOutput(used_snapshot=bool(self.restored_effects), is_disk_full=self.is_disk_full)
        load_request = self.context.load_request
        function_locals = self.context.get_function_locals()
        variables = self.context.get_visible_variables()
        variable_by_answer = variable_lookup.find_answer_variables(variables, load_request.answer_specs)
        answer_names = {answer_spec.name for answer_spec in load_request.answer_specs}
        values = {}
        for name in self.request.prefetch_names:
            value = variables.get(variable_by_answer.get(name, "") if name in answer_names else name)
            if not variable_lookup.is_unset(value):
                values[name] = variable_lookup.serialize_small_value(value, load_request.allow_tensors)
        has_missing_name = any(name not in values and name not in answer_names for name in self.request.prefetch_names)
        needs_vectors = self.request.is_base_run and has_missing_name
        return RunOutput(
            values=values,
            variable_by_answer=variable_by_answer,
            function_local_answers=[
                name for name, variable_name in variable_by_answer.items() if variable_name in function_locals
            ],
            changes=self.changes[-_MAX_CHANGES:],
            float_variables=variable_lookup.collect_floats(variables.items()),
            statement_outputs=capture.outputs[:],
            execution_errors=self.execution_errors[:_MAX_EXECUTION_ERRORS],
            stop_positions=self.stop_positions,
            aborted_lines=self.aborted_lines[:_MAX_EXECUTION_ERRORS],
            redirected_paths=list(path_redirection.run_state.redirected_paths.values()),
            ignored_command_lines=self.ignored_command_lines[:50],
            skipped_code=self.skip_tracker.get_skipped_code(),
            vectors=variable_lookup.collect_vectors(variables.values()) if needs_vectors else [],
            used_library=library_perturbation.run_state.used_library,
            used_snapshot=bool(self.restored_effects),
            row_counts=variable_lookup.count_rows(variables.items()) if load_request.report_row_counts else {},
            is_disk_full=self.is_disk_full,
        )

    def _run_cells(self) -> Iterator[Position]:
        """Run all cells, yielding each position immediately before executing the statement there."""
        if self.request.snapshot:
            skipped_positions = self.skip_list.statements
            self.restored_effects = snapshot.restore_snapshot(
                self.request.snapshot, self.submission, self.namespace, skipped_positions
            )
        for cell_number, cell in enumerate(self.submission.cells, 1):
            if not self.skip_list.last_position or cell_number <= self.skip_list.last_position.cell:
                yield Position(cell_number, 0)
                if self.submission.displays_last_expression:
                    ipython_shell.begin_cell(cell.source, self.context.uses_input_history)
                self._apply_cell_seed()
                yield from self._run_cell(cell_number, self._parse_cell(cell_number, cell.source))
            if self.submission.displays_last_expression or cell_number == len(self.submission.cells):
                yield Position(cell_number, PARSING)  # a pause at the cell's end must find its figures still open
                self._show_figures(Position(cell_number, DRAWING))

    def _apply_cell_seed(self) -> None:
        seed = self.request.dataset.cell_seed
        if seed and seed.variable:
            self.namespace[seed.variable] = seed.value
        elif seed:
            dataset_shuffling.seed_generators(seed.value)

    def _parse_cell(self, cell_number: int, source: str) -> list[Statement]:
        """Return the statements of `source`. If it cannot be parsed, record an execution error and return none."""
        position = Position(cell_number, PARSING)
        if position in self.skip_list.statements:  # parsing this cell hung or crashed in an earlier attempt
            blocked_names = _sanitize_names(cell_parser.guess_assigned_names(source))
            self.execution_errors.append(
                ExecutionError("crash", position, SourceLine(cell_number, 1), blocked_names=blocked_names)
            )
            self.aborted_lines.append(SourceLine(cell_number, 1))
            return []
        self.context.report_position(position, 1)
        try:
            return cell_parser.parse_cell(cell_number, source, self.submission.displays_last_expression)
        except cell_parser.PARSE_ERRORS as error:
            line = SourceLine(cell_number, max(1, getattr(error, "lineno", 1) or 1))
            message = tracebacks.get_exception_message(error) or "the code is nested too deeply"
            blocked_names = _sanitize_names(cell_parser.guess_assigned_names(source))
            self.execution_errors.append(
                ExecutionError("syntax-error", Position(cell_number, 0), line, "SyntaxError", message, blocked_names)
            )
            self.aborted_lines.append(SourceLine(cell_number, 1))
            return []

    def _run_cell(self, cell_number: int, statements: list[Statement]) -> Iterator[Position]:
        for index, statement in enumerate(statements):
            position = Position(cell_number, index)
            if position in self.restored_effects:
                snapshot.replay_effect(self.restored_effects[position], position)
                continue
            yield position
            if cell_number in self.test_cells and not self._is_missing_definition(statement):
                continue
            if position in self.skip_list.statements:
                blocked_names = _get_assigned_names(statements[index:])
                line = SourceLine(cell_number, statement.line)
                self.execution_errors.append(ExecutionError("crash", position, line, blocked_names=blocked_names))
                should_continue = not self.request.is_base_run
            else:
                should_continue = self._run_statement(position, statements)
            if not should_continue:
                self.stop_positions.append(position)
                self.aborted_lines.append(SourceLine(cell_number, statement.line))
                return
            if position in self.skip_list.stop_positions or position == self.skip_list.last_position:
                return

    def _is_missing_definition(self, statement: Statement) -> bool:
        """Return whether `statement`, in a test cell, defines a name that only the judge has defined."""
        is_defined_here = statement.bound_names.keys() & self.context.test_definitions.keys()
        return statement.is_definition and (statement.is_import or not is_defined_here)

    def _run_statement(self, position: Position, statements: list[Statement]) -> bool:
        """Run the statement at `position`, and return whether the rest of its cell should run."""
        statement = statements[position.statement]
        self.context.report_position(position, statement.line)
        ipython_shell.run_state.ignored_command_count = 0
        if self.context.forbidden_uses:
            self.context.forbidden_uses.begin_statement()
        start_time = monotonic()
        try:
            effective_statement = apply_overrides(statement, self.request.dataset.overrides, self.namespace)
            suppressed_lines = self.context.suppressed_lines.get(statement.cell, frozenset())
            code = effective_statement.compile_code(self.compiler_flags, suppressed_lines)
            self.compiler_flags |= code.co_flags & cell_parser.FUTURE_FLAGS
            value = event_loop.evaluate_code(code, self.namespace, statement.source, self.context.program_source)
            if value is not None:
                ipython_shell.echo_value(value)
        except BaseException as error:
            should_continue = self._record_error(error, position, statements[position.statement :])
            aborted_statements = [] if should_continue else statements[position.statement + 1 :]
            self.skip_tracker.record_statement(statement, error, aborted_statements)
            return should_continue
        else:
            self.skip_tracker.record_statement(statement, None, [])
            return True
        finally:
            if self.skip_list.pause_after_statements and monotonic() - start_time > 0.001:
                sleep(_STATEMENT_PAUSE_SECONDS)
            capture.collect_output(position, statement.line)
            self._record_changes(position, statement)
            if self.context.forbidden_uses:
                with contextlib.suppress(RecursionError):  # an expression that is nested very deeply
                    self.context.forbidden_uses.end_statement(statement)
            if ipython_shell.run_state.ignored_command_count:
                self.ignored_command_lines.append(SourceLine(statement.cell, statement.line))

    def _record_error(self, error: BaseException, position: Position, remaining_statements: list[Statement]) -> bool:
        """Record `error`, raised by `remaining_statements[0]`, and return whether the rest of the cell should run."""
        statement = remaining_statements[0]
        self.is_disk_full |= tracebacks.is_disk_full_error(error)
        frames = tracebacks.extract_student_frames(error)
        cell_frames = [frame for frame in frames if frame.cell <= len(self.submission.cells)]  # the rest are modules
        origin = cell_frames[-1] if cell_frames else statement
        innermost = frames[-1] if frames else statement
        source_line = SourceLine(innermost.cell, innermost.line)
        in_function = origin.cell != statement.cell or not statement.line <= origin.line <= statement.last_line
        undefined_name = error.name if isinstance(error, NameError) else None
        # A library or magic that is missing here may exist on the student's machine, so only its uses are skipped.
        is_missing_library = (
            isinstance(error, ModuleNotFoundError | UsageError) or undefined_name in self.unavailable_names
        )
        is_new_on_variant = not self.request.is_base_run and position not in self.skip_list.stop_positions
        if is_missing_library:
            self.unavailable_names |= statement.bound_names.keys()
        is_nested = in_function or hasattr(statement.node, "body")
        if is_nested and (is_new_on_variant or undefined_name in self.unavailable_names):
            suppressed_lines = self.context.suppressed_lines
            suppressed_lines[origin.cell] = suppressed_lines.get(origin.cell, frozenset()) | {origin.line}
        should_continue = is_new_on_variant or is_missing_library or statement.is_import
        is_last_statement = len(remaining_statements) == 1 and statement.cell == len(self.submission.cells)
        if isinstance(error, SystemExit) and not error.code and is_last_statement:
            return should_continue
        blocked_names = _get_assigned_names([statement] if should_continue else remaining_statements)
        used_names = sorted(statement.used_names | ({undefined_name} if undefined_name else set()))
        undefined_names = [
            name
            for name in used_names
            if variable_lookup.is_unset(self.namespace.get(name)) and not hasattr(builtins, name)
        ]
        exception_name = tracebacks.get_exception_name(error)
        message = tracebacks.get_exception_message(error)
        message += tracebacks.format_name_suggestion(undefined_name, self.namespace)
        self.execution_errors.append(
            ExecutionError(
                _KIND_BY_EXCEPTION_NAME.get(exception_name, "exception"),
                position,
                source_line,
                exception_name,
                message,
                blocked_names,
                _sanitize_names(undefined_names),
                in_function,
                frames,
            )
        )
        return should_continue

    def _record_changes(self, position: Position, statement: Statement) -> None:
        """Record each answer variable that `statement` rebound or deleted."""
        namespace = self.namespace
        new_names = islice(reversed(namespace), max(0, len(namespace) - self.known_name_count))
        self.known_name_count = len(namespace)
        for name in [*new_names, *statement.bound_names]:
            if type(name) is str and name.lower() in self.context.answer_aliases:
                self.last_values.setdefault(name, _UNDEFINED)
        for name, previous_value in self.last_values.items():
            value = namespace.get(name, _UNDEFINED)
            if value is not previous_value:
                self.last_values[name] = value
                line = SourceLine(statement.cell, statement.bound_names.get(name, statement.line))
                is_unset = variable_lookup.is_unset(value) or value is _UNDEFINED
                self.changes.append(VariableChange(name, position, line, _extract_number(value), is_unset))

    def _show_figures(self, position: Position) -> None:
        self.context.report_position(position, 1)
        if position in self.skip_list.statements:
            capture.image_quota, capture.captures_rich_output = 0, False
            capture.report_omitted_figure("drawing it took too long, or too much memory")
        with contextlib.suppress(Exception):
            ipython_shell.show_figures()
        capture.collect_output(position)


def _extract_number(value: object) -> float | int | None:
    """Return `value` as a built-in float or 64-bit int, bypassing subclass overrides, or None if it is neither."""
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, int) and not isinstance(value, bool) and abs(int.__int__(value)) < 2**63:
        return int.__int__(value)
    return None


def _get_assigned_names(statements: list[Statement]) -> list[str]:
    """Return the names that `statements` bind, ignoring blank stubs, which would set no answer anyway."""
    return _sanitize_names(
        [name for statement in statements if not is_stub(statement.node) for name in statement.bound_names]
    )


def _sanitize_names(names: list[str]) -> list[str]:
    """Deduplicate and truncate `names` to fit the protocol's limits."""
    return [replace_surrogates(name[:100]) for name in dict.fromkeys(names)][:200]
