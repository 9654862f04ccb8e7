"""Grade the lesson page's notebook inside the browser. `worker.js` calls `PageChecker`."""

import ast
import contextlib
import importlib
import json
import re
from collections.abc import Callable
from pathlib import Path

from grader.engine.grader import Grader
from grader.errors import GraderError, MachineError
from grader.exercise.loader import load_exercise
from grader.lesson import views
from grader.lesson.snapshot import PortableSnapshot, load_portable_snapshot
from grader.report import html
from grader.result import make_ungraded_result
from grader.runtime import cell_parser
from grader.runtime.plain_values import is_always_importable
from grader.runtime.snapshot import iter_leading_statements
from grader.sandbox.in_process import InProcessSandbox
from grader.submission.imports import find_imported_modules
from grader.submission.parser import Submission, parse_submission
from grader.values import wire_format

SNAPSHOTS_FILE_NAME = "given.bin"


class _PageGrader(Grader):
    """A grader that skips the environment checks unless the provided code runs in the browser.

    Otherwise that code's results come from the author's snapshots, which Pyodide's library versions cannot affect.
    """

    should_run_provided_code = False

    @property
    def library_differences(self) -> str:
        return super().library_differences if self.should_run_provided_code else ""

    @property
    def _environment_problem(self) -> str:
        return super()._environment_problem if self.should_run_provided_code else ""


class PageChecker:
    """Grades notebooks for the exercise in `exercise_directory`, in this process."""

    def __init__(self, exercise_directory: str, report_progress: Callable[[str], None]) -> None:
        self._exercise = load_exercise(Path(exercise_directory))
        snapshot_bytes = Path(exercise_directory, SNAPSHOTS_FILE_NAME).read_bytes()
        self._portable_snapshots: list[PortableSnapshot] = wire_format.loads(snapshot_bytes, list[PortableSnapshot])
        self._snapshots = {
            (snapshot.dataset_name, snapshot.is_perturbed): load_portable_snapshot(snapshot)
            for snapshot in self._portable_snapshots
        }
        self._sandbox = InProcessSandbox(self._exercise.settings.by_hand, report_progress)
        self._grader = _PageGrader(self._exercise, sandbox=self._sandbox)
        self._cell_id_by_question = views.map_questions_to_cells(self._grader.plan.public_checks, self._exercise)
        html.get_template("lesson_cell.html")  # compile the template now, so that the first check is quicker

    def get_required_imports(self, notebook_json: str) -> str:
        """Return an `import` line for each library that Pyodide must download before `notebook_json` is graded."""
        with contextlib.suppress(GraderError):
            libraries, _ = self._find_missing_libraries(self._parse_notebook(notebook_json))
            return "\n".join(f"import {name}" for name in libraries)
        return ""

    def check_notebook(self, notebook_json: str, hung_locations: str) -> str:
        """Grade `notebook_json`, and return the rendered views as JSON.

        `hung_locations` lists, separated by spaces, the statements and requests that timed out in earlier attempts.
        """
        submission = Submission("", "notebook", [])
        try:
            submission = self._parse_notebook(notebook_json)
            libraries, should_run_provided_code = self._find_missing_libraries(submission)
            self._import_libraries(libraries, self._exercise.imports if should_run_provided_code else [])
            self._sandbox.hung_locations = hung_locations.split()
            self._sandbox.request_count = 0
            self._grader.should_run_provided_code = should_run_provided_code
            self._grader.use_snapshots({} if should_run_provided_code else self._snapshots)
            result = self._grader.grade_submission(submission)
        except GraderError as error:
            result = make_ungraded_result(submission.name, self._exercise.id, error)
        return json.dumps(views.render_result_views(result, submission, self._exercise, self._cell_id_by_question))

    def _parse_notebook(self, notebook_json: str) -> Submission:
        return parse_submission(f"{self._exercise.id}.ipynb", notebook_json.encode(errors="replace"))

    def _find_missing_libraries(self, submission: Submission) -> tuple[list[str], bool]:
        """Return the libraries that must be loaded for `submission`, and whether the provided code must run.

        It must run if there is no snapshot, if `submission` changed it, or if a name that a snapshot omits is used.
        """
        statement_keys = self._portable_snapshots[0].statement_keys if self._portable_snapshots else []
        snapshot_positions = [
            position
            for key, (position, statement) in zip(statement_keys, iter_leading_statements(submission), strict=False)
            if statement.key == key
        ]
        used_names = {name for trace in self._exercise.reference.recordings[0].traces.values() for name in trace.names}
        imports, snapshot_imports = _find_absolute_imports(self._exercise.check_sources), []
        for cell_number, cell in enumerate(submission.cells, 1):
            with contextlib.suppress(*cell_parser.PARSE_ERRORS):
                statements = cell_parser.parse_cell(cell_number, cell.source, submission.displays_last_expression)
                for index, statement in enumerate(statements):
                    if (cell_number, index) in snapshot_positions:
                        snapshot_imports += _find_absolute_imports(statement.source)
                    else:
                        imports += _find_absolute_imports(ast.unparse(statement.node))
                        used_names |= statement.used_names
        omitted_names = {name for snapshot in self._portable_snapshots for name in snapshot.omitted_names}
        should_run_provided_code = (
            not statement_keys or len(snapshot_positions) < len(statement_keys) or bool(used_names & omitted_names)
        )
        if should_run_provided_code:
            imports = snapshot_imports + imports
        return [name for name in imports if not is_always_importable(name)], should_run_provided_code

    def _import_libraries(self, libraries: list[str], required_libraries: list[str]) -> None:
        """Import `libraries` before the run, so that importing does not count towards the student's time limit.

        Raise MachineError if one that is in `required_libraries` is unavailable.
        """
        for name in libraries:
            try:
                importlib.import_module(name)
            except ImportError as error:
                module_pattern = rf"{name.partition('.')[0]}[./]"
                is_helper_module = any(re.match(module_pattern, path) for path in self._exercise.supporting_files)
                if name in required_libraries and not is_helper_module:
                    raise MachineError(f"This needs {name}, which a browser cannot run. Use Jupyter.") from error
        self._sandbox.patch_imported_libraries()


def _find_absolute_imports(source: str) -> list[str]:
    return [name for name in find_imported_modules(source) if not name.startswith(".")]
