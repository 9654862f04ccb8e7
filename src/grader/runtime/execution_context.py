"""Hold the state that persists between runs of a submission, and reset the rest before each run."""

import os
import re
import sys
from collections.abc import Iterable
from typing import Any, Protocol

from msgspec.structs import replace

from grader.exercise.provided_lines import list_module_lines
from grader.runtime import dataset_shuffling, function_tracing, library_perturbation, tracebacks
from grader.runtime.emulation import ipython_shell, path_redirection
from grader.runtime.forbidden.attribution import ForbiddenUseTracker
from grader.runtime.forbidden.monitor import ForbiddenCodeMonitor
from grader.runtime.output_capture import capture
from grader.runtime.protocol import DRAWING, NO_CELL, LoadSubmission, Position, StartRun
from grader.runtime.variable_lookup import is_unset
from grader.runtime.working_directory import WorkingDirectory, merge_files

_INPUT_HISTORY_PATTERN = re.compile(r"\b(In|_i\w*)\b|%(hist|rerun|save|macro)")


class ProgressReporter(Protocol):
    """Receives the current position, so that the judge can identify a statement that hangs or crashes."""

    def report_position(self, attempt: int, position: Position, line: int) -> None: ...
    def report_inner_line(self, cell: int, line: int) -> None: ...


class ExecutionContext:
    """A loaded submission, with its working directory and the namespace of its current run."""

    def __init__(
        self, load_request: LoadSubmission, working_directory: WorkingDirectory, progress: ProgressReporter
    ) -> None:
        self.load_request, self.working_directory, self.progress = load_request, working_directory, progress
        self.answer_aliases = {
            alias.lower()
            for answer_spec in load_request.answer_specs
            for alias in (answer_spec.name, *answer_spec.aliases)
        }
        # By cell number, the lines whose exceptions the current run suppresses.
        self.suppressed_lines: dict[int, frozenset[int]] = {}
        self._suppressed_lines_by_dataset: dict[tuple[str, bool], dict[int, frozenset[int]]] = {}
        self.program_source = load_request.submission.code
        # Storing IPython's input history takes time, so it is stored only for a program that may read it.
        self.uses_input_history = bool(_INPUT_HISTORY_PATTERN.search(self.program_source))
        self.attempt_count = 0
        self.namespace: dict[str, Any] = {}
        self.test_definitions: dict[str, object] = {}  # by name, what the tests that ran in this process assigned
        tracebacks.register_modules(load_request.submission, working_directory.root)
        rules = load_request.forbid_rules
        self._monitor = ForbiddenCodeMonitor(rules, working_directory.root) if rules.names else None
        self.forbidden_uses: ForbiddenUseTracker | None = None  # for the current run; None if nothing is forbidden

    def start_run(self, request: StartRun) -> None:
        """Reset the namespace, working directory, random generators and output capture for `request.dataset`."""
        submission = self.load_request.submission
        self.attempt_count += 1
        dataset_key = request.dataset.name, request.perturbed
        self.suppressed_lines = self._suppressed_lines_by_dataset.setdefault(dataset_key, {})
        self.report_position(Position(NO_CELL, DRAWING), 0)
        self.namespace.clear()  # frees the last run's data now, rather than at some later collection
        self.test_definitions = {}
        function_tracing.reset_state(request.skip_list.lines, self.progress.report_inner_line)
        files = request.dataset.files
        data_copies = {
            helper_path: files[name]
            for helper_path, name in self.load_request.data_file_copies.items()
            if name in files
        }
        path_redirection.pause_redirection()
        self.working_directory.reset_for_run(merge_files(submission.helper_files, data_copies, files))
        path_redirection.start_redirection(self.working_directory.root, files)
        self.namespace = ipython_shell.create_namespace()
        sys.argv = [os.path.basename(submission.name)]
        if submission.kind != "notebook":
            self.namespace["__file__"] = os.path.join(self.working_directory.root, sys.argv[0])
        dataset_shuffling.reset_state(request.dataset.shuffle_seed, request.dataset.row_fraction)
        library_perturbation.reset_state(request.perturbed)
        self.forbidden_uses = ForbiddenUseTracker(self._monitor, self.namespace) if self._monitor else None
        capture.start_run(capture_rich_output=request.is_base_run)

    def exempt_from_forbid(self, modules: Iterable[bytes]) -> None:
        """Treat the lines of the author's `modules` as provided code from now on, and forget the uses so far."""
        rules = self.load_request.forbid_rules
        if rules.names:
            rules = replace(rules, provided_lines=[*rules.provided_lines, *list_module_lines(modules)])
            self._monitor = ForbiddenCodeMonitor(rules, self.working_directory.root)
            self.forbidden_uses = ForbiddenUseTracker(self._monitor, self.namespace)

    def report_position(self, position: Position, line: int) -> None:
        self.progress.report_position(self.attempt_count, position, line)

    def get_function_locals(self) -> dict[str, Any]:
        """Return the captured locals of functions such as main(), except names that are set at the top level."""
        return {
            name: value
            for name, value in function_tracing.run_state.captured_locals.items()
            if is_unset(self.namespace.get(name))
        }

    def get_visible_variables(self) -> dict[str, Any]:
        """Return the variables that a check can read: the globals and the captured function locals."""
        function_locals = self.get_function_locals()
        return self.namespace | function_locals if function_locals else self.namespace
