"""Generate two assignments whose submissions train for seconds: a scikit-learn grid search, and a NumPy loop."""

import contextlib
import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import nbformat
import numpy as np
from peers import PeerTests, SampleSubmission
from timing import GRADER, time_command

from grader.exercise import catalog
from grader.student.starter_files import build_starter_notebook

_VARIANTS_LINE = re.compile(r"variants = .*")


@dataclass(frozen=True)
class Assignment:
    """An exercise that is authored as a notebook in the working directory, and its submissions."""

    id: str
    provided_code: str
    answer_names: list[list[str]]  # the graded variables of each answer cell, worth one point each
    known_mistakes: dict[str, str]  # the code of each MISTAKE cell, by ID

    @property
    def notebook_path(self) -> Path:
        return Path("solutions", self.id, "notebook.ipynb")

    def make_answer_cells(self, mistake_number: int = 0, student_number: int = 0) -> list[str]:
        """Return the source of each answer cell. The defaults give the solution.

        `mistake_number` selects a wrong answer, from 1 to 9. `student_number` varies the names and the style.
        """
        raise NotImplementedError

    def make_solution_script(self) -> str:
        return "\n".join([self.provided_code, *self.make_answer_cells()])

    def build(self) -> tuple[float, str]:
        """Build with the settings that `grader new` writes. Return the seconds, and the suggested `variants` line."""
        time_command(GRADER, "new", self.id)
        sources = [self.provided_code]
        for solution, names in zip(self.make_answer_cells(), self.answer_names, strict=True):
            sources.append(f"# BEGIN SOLUTION\n{solution}\n# END SOLUTION")
            sources += [f"# TEST {name}\nassert {name} == reference.{name}" for name in names]
        for mistake_id, code in self.known_mistakes.items():
            sources.append(f'# MISTAKE {mistake_id}\n# why = "That is {mistake_id}."\ndef mistake():\n    {code}')
        notebook = nbformat.read(self.notebook_path, 4)
        notebook.cells = [notebook.cells[0], *map(nbformat.v4.new_code_cell, sources)]
        nbformat.write(notebook, self.notebook_path)
        start_time = time.perf_counter()
        output = subprocess.run([GRADER, "build", self.id], capture_output=True, text=True, check=True).stdout
        seconds = time.perf_counter() - start_time
        suggestion = _VARIANTS_LINE.search(output)
        assert suggestion, f"`grader build {self.id}` suggested no variants:\n{output}"
        return seconds, suggestion[0]

    def rebuild_with_variants(self, variants_line: str) -> float:
        """Put `variants_line` into the notebook's settings, and return the seconds that `build` then takes."""
        notebook = nbformat.read(self.notebook_path, 4)
        notebook.cells[0].source = _VARIANTS_LINE.sub(variants_line, notebook.cells[0].source, count=1)
        nbformat.write(notebook, self.notebook_path)
        return time_command(GRADER, "build", self.id)

    def make_peer_tests(self) -> PeerTests:
        """Run the solution, and return one test for each graded variable that compares it with the solution's value."""
        namespace: dict = {}
        with contextlib.redirect_stdout(None):
            exec(self.make_solution_script(), namespace)
        template = "import numpy\nassert numpy.allclose({}, {}, rtol=1e-5, atol=1e-9)"
        names = [name for cell_names in self.answer_names for name in cell_names]
        return {name: (1, template.format(name, np.asarray(namespace[name]).tolist())) for name in names}

    def make_submission(self, mistake_number: int, student_number: int, *, for_peer: bool = False) -> SampleSubmission:
        """Return the starter with its answer cells filled. `for_peer` drops the cells that import and call grader."""
        notebook = json.loads(build_starter_notebook(catalog.find_exercise(self.id)))
        import_cell, *code_cells, check_cell = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
        answer_cells = [cell for cell in code_cells if "= ..." in "".join(cell["source"])]
        for cell, source in zip(answer_cells, self.make_answer_cells(mistake_number, student_number), strict=True):
            cell["source"] = source
        if for_peer:
            notebook["cells"] = [cell for cell in notebook["cells"] if cell not in (import_cell, check_cell)]
        full_score = sum(map(len, self.answer_names))
        # Every mistake must lose at least one whole question.
        min_score, max_score = (0, full_score - 1) if mistake_number else (full_score, full_score)
        return SampleSubmission(f"s{student_number:03}", notebook, min_score, max_score)

    def make_submissions(self, count: int, *, for_peer: bool = False) -> list[SampleSubmission]:
        """Return `count` submissions. Half are correct, and the rest cycle through the nine mistakes."""
        submissions = []
        for index in range(count):
            mistake_number = 0 if index % 4 in (0, 3) else 1 + index // 2 % 9
            submissions.append(self.make_submission(mistake_number, index + 1, for_peer=for_peer))
        return submissions


class TuningAssignment(Assignment):
    def make_answer_cells(self, mistake_number: int = 0, student_number: int = 0) -> list[str]:
        scaler = {1: "MinMaxScaler()", 2: "StandardScaler(with_std=False)"}.get(mistake_number, "StandardScaler()")
        training_data = "X, y" if mistake_number == 3 else "X_train, y_train"
        search_options = {
            4: "cv=4",
            5: "cv=6",
            6: "cv=5, scoring='f1_macro'",
            7: "cv=KFold(5, shuffle=True, random_state=0)",
        }.get(mistake_number, "cv=5")
        model = {8: "SVC(kernel='poly', degree=2)", 9: "SVC(kernel='sigmoid')"}.get(mistake_number, "SVC()")
        gamma_values = "[0.0001, 0.001, 0.01]" if mistake_number == 2 else "[0.001, 0.01, 0.1]"
        grid_entries = ["'svc__C': [0.1, 1, 10, 100]", f"'svc__gamma': {gamma_values}"]

        # These differences of style do not change the result.
        if student_number % 2:
            pipeline = f"Pipeline([('{scaler.partition('(')[0].lower()}', {scaler}), ('svc', {model})])"
        else:
            pipeline = f"make_pipeline({scaler}, {model})"
        if student_number % 3 == 2:
            search_options += ", n_jobs=1"
        if student_number % 5 >= 3:
            grid_entries.reverse()
        pipeline_name, grid_name = f"pipe_{student_number}", f"grid_{student_number}"
        search_name = f"search_{student_number}" if student_number else "search"
        return [
            f"{pipeline_name} = {pipeline}\n"
            f"{grid_name} = {{{', '.join(grid_entries)}}}\n"
            f"{search_name} = GridSearchCV({pipeline_name}, {grid_name}, {search_options}).fit({training_data})\n"
            f"best_C = {search_name}.best_params_['svc__C']\n"
            f"cv_accuracy = {search_name}.best_score_",
            f"test_accuracy = {search_name}.score(X_test, y_test)\nprint('Run {student_number}:', test_accuracy)",
        ]


class LoopAssignment(Assignment):
    def make_answer_cells(self, mistake_number: int = 0, student_number: int = 0) -> list[str]:
        weights_name = f"w_{student_number}" if student_number else "w"
        correct_gradient = f"X_train.T @ (1 / (1 + np.exp(-X_train @ {weights_name})) - y_train) / len(y_train)"
        gradient = {
            1: correct_gradient.removesuffix(" / len(y_train)"),
            2: f"X_train.T @ (X_train @ {weights_name} - y_train) / len(y_train)",
            3: f"2 * {correct_gradient}",
            4: f"{correct_gradient} + 0.01 * {weights_name}",
            5: correct_gradient.replace("len(y_train)", "len(y)"),
            6: correct_gradient.replace("- y_train", "- (1 - y_train)"),
        }.get(mistake_number, correct_gradient)
        initial_weights = {7: "np.ones(30)", 8: "np.full(30, 0.1)"}.get(mistake_number, "np.zeros(30)")
        correct_range = "range(1, STEPS + 1)" if student_number % 2 else "range(STEPS)"
        step_range = "range(1, STEPS // 2)" if mistake_number == 9 else correct_range
        return [
            f"{weights_name} = {initial_weights}\n"
            f"for step_{student_number} in {step_range}:\n"
            f"    {weights_name} = {weights_name} - RATE * ({gradient})\n"
            f"weights = {weights_name}",
            f"accuracy = ((X_test @ weights > 0) == y_test).mean()\nprint('Run {student_number}:', accuracy)",
        ]


TUNING = TuningAssignment(
    "tuning",
    """import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)""",
    [["best_C", "cv_accuracy"], ["test_accuracy"]],
    {
        "tuned-on-the-test-set": "search = GridSearchCV(pipe_0, grid_0, cv=5).fit(X, y)",
        "another-score": "search = GridSearchCV(pipe_0, grid_0, cv=5, scoring='f1_macro').fit(X_train, y_train)",
    },
)
LOOP = LoopAssignment(
    "loop",
    """import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

X, y = load_breast_cancer(return_X_y=True)
X = (X - X.mean(axis=0)) / X.std(axis=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
STEPS, RATE = 180_000, 0.001""",
    [["weights"], ["accuracy"]],
    {"another-threshold": "accuracy = ((X_test @ weights > 0.5) == y_test).mean()"},
)
