"""Import source notebooks, and compare grader's scores with those of the peer that each was written for.

    .venv/bin/python benchmarks/moving.py NOTEBOOK...

The peer, nbgrader or Otter, generates the handout, from which four submissions are made. The peer runs the notebooks
unconfined, so pass only notebooks that you trust.
"""

import copy
import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import closing
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from peers import KERNEL_SPEC, Nbgrader, Otter, Peer

GRADER = Path(sys.executable).with_name("grader")
NOTEBOOK_NAME = "homework.ipynb"
SCORE_TOLERANCE = 0.01
OTTER_SCRIPT = """
import glob, json, sys
from otter.api import grade_submission
scores = {}
for path in glob.glob("class/*.ipynb"):
    results = grade_submission(path, glob.glob("dist/autograder/*.zip")[0], quiet=True)
    scores[path[6:-6]] = {name: results.get_score(name) for name in results.test_files}
json.dump(scores, open("scores.json", "w"))
"""
NBGRADER_SCORES_QUERY = """
SELECT student_id, base_cell.name, auto_score FROM grade
JOIN base_cell ON base_cell.id = grade.cell_id
JOIN submitted_notebook n ON grade.notebook_id = n.id
JOIN submitted_assignment a ON n.assignment_id = a.id
"""

type Scores = dict[str, dict[str, float]]  # by submission name, then by question
type GradeRows = dict[str, dict[str, str]]  # the cells of grades.csv, by submission name, then by column


def run_peer_command(peer: Peer, directory: Path, program: str, *arguments: str, timeout: float | None = None) -> None:
    """Run `peer`'s `program` with this environment's libraries, so that both tools grade with the same versions."""
    python_path = os.pathsep.join(filter(None, [sysconfig.get_path("purelib"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {
        "PATH": f"{peer.bin_directory}:{os.defpath}",
        "PYTHONPATH": python_path,
        "OMP_NUM_THREADS": "1",
    }
    command: list[str | Path] = [peer.bin_directory / program, *arguments]
    subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True, text=True, timeout=timeout)


def increment_integer_literal(source: str) -> str:
    """Add 1 to one integer in `source`, on the first line that has one before any comment or string."""
    return re.sub(r"(?m)^([^#\n\"']*[=(, ])(\d+)\b", lambda match: f"{match[1]}{int(match[2]) + 1}", source, count=1)


def make_submissions(handout: NotebookNode, solutions: dict[int, str]) -> dict[str, NotebookNode]:
    """Return four copies of `handout` by name, filled in from `solutions`, which maps a cell index to its source.

    "partial" leaves every second answer blank, and "mutated" changes a number in every third.
    """
    indexed_solutions = list(solutions.items())
    mutated_answers = {index: increment_integer_literal(source) for index, source in indexed_solutions[::3]}
    answers_by_name = {
        "correct": solutions,
        "blank": {},
        "partial": dict(indexed_solutions[::2]),
        "mutated": solutions | mutated_answers,
    }
    submissions = {}
    for name, answers in answers_by_name.items():
        submissions[name] = copy.deepcopy(handout)
        for index, source in answers.items():
            submissions[name].cells[index].source = source
    return submissions


def write_submissions(submissions: dict[str, NotebookNode], directory: Path) -> None:
    directory.mkdir(parents=True)
    for name, notebook in submissions.items():
        nbformat.write(notebook, directory / f"{name}.ipynb")


def get_nbgrader_metadata(cell: NotebookNode) -> dict:
    return cell.metadata.get("nbgrader", {})


def grade_with_nbgrader(source_path: Path, directory: Path) -> Scores:
    """Release `source_path`, write submissions to `directory`/class, and return the scores of the test cells."""
    peer, source_notebook = Nbgrader(), nbformat.read(source_path, 4)
    shutil.copytree(source_path.parent, directory / "source/a", ignore=shutil.ignore_patterns("*.ipynb"))
    test_ids = set()
    for cell in source_notebook.cells:
        metadata = get_nbgrader_metadata(cell)
        if metadata.get("grade"):
            metadata["points"] = metadata.get("points") or 1  # with 0 points, a failure would not change the score
            if cell.cell_type == "code" and not metadata["solution"]:
                test_ids.add(metadata["grade_id"])
    source_notebook.metadata["kernelspec"] = KERNEL_SPEC
    nbformat.write(source_notebook, directory / "source/a" / NOTEBOOK_NAME)
    for parent in source_path.parents[:3]:
        if (parent / "autotests.yml").exists():
            shutil.copy(parent / "autotests.yml", directory)
    run_peer_command(peer, directory, "nbgrader", "update", f"source/a/{NOTEBOOK_NAME}")
    run_peer_command(peer, directory, "nbgrader", "generate_assignment", "a", "--ClearSolutions.enforce_metadata=False")

    solutions = {
        index: cell.source
        for index, cell in enumerate(source_notebook.cells)
        if get_nbgrader_metadata(cell).get("solution") or "BEGIN SOLUTION" in cell.source
    }
    submissions = make_submissions(nbformat.read(directory / "release/a" / NOTEBOOK_NAME, 4), solutions)
    write_submissions(submissions, directory / "class")
    for name, notebook in submissions.items():
        (directory / f"submitted/{name}/a").mkdir(parents=True)
        nbformat.write(notebook, directory / f"submitted/{name}/a" / NOTEBOOK_NAME)
    run_peer_command(peer, directory, "nbgrader", "autograde", "a")

    scores: Scores = {name: {} for name in submissions}
    with closing(sqlite3.connect(directory / "gradebook.db")) as database:
        for name, question, score in database.execute(NBGRADER_SCORES_QUERY):
            if question in test_ids:
                scores[name][question] = score or 0.0
    return scores


def release_with_otter(peer: Otter, source_path: Path, directory: Path) -> tuple[NotebookNode, dict[int, str]]:
    """Release `source_path` to `directory`/dist. Return the handout, and each answer's solution by cell index."""
    source_notebook = nbformat.read(source_path, 4)
    shutil.copytree(source_path.parent, directory, ignore=shutil.ignore_patterns("*.ipynb"), dirs_exist_ok=True)
    source_notebook.metadata["kernelspec"] = KERNEL_SPEC
    config_cell = source_notebook.cells[0]
    # Remove the export settings, since a PDF needs LaTeX, and `requirements`.
    config = re.sub(r"(?m)^ *(\w*pdf|filtering|pagebreaks|zips|requirements):.*\n?", "", config_cell.source)
    config_cell.source = re.sub(r"(?m)^generate: *$(?!\n )", "generate: true", config)
    nbformat.write(source_notebook, directory / NOTEBOOK_NAME)
    run_peer_command(peer, directory, "otter", "assign", NOTEBOOK_NAME, "dist", "--no-run-tests", "--no-pdfs")

    handout = nbformat.read(directory / "dist/student" / NOTEBOOK_NAME, 4)
    solved_notebook = nbformat.read(directory / "dist/autograder" / NOTEBOOK_NAME, 4)
    code_indices = [index for index, cell in enumerate(handout.cells) if cell.cell_type == "code"]
    solved_sources = [cell.source for cell in solved_notebook.cells if cell.cell_type == "code"]
    solutions = {
        index: source
        for index, source in zip(code_indices, solved_sources, strict=True)
        if source != handout.cells[index].source
    }
    return handout, solutions


def grade_with_otter(source_path: Path, directory: Path) -> Scores:
    """Release `source_path`, write submissions to `directory`/class, and return their scores."""
    peer = Otter()
    write_submissions(make_submissions(*release_with_otter(peer, source_path, directory)), directory / "class")
    run_peer_command(peer, directory, "python", "-c", OTTER_SCRIPT)
    return json.loads((directory / "scores.json").read_text())


def disable_follow_through(exercise_directory: Path) -> None:
    settings_path = exercise_directory / "exercise.toml"
    settings_path.write_text(settings_path.read_text().replace("follow_through = true", "follow_through = false"))


def grade_with_grader(source_path: Path, directory: Path) -> tuple[GradeRows, str]:
    """Import `source_path` and grade `directory`/class. Return the grades, and the output of `grader import`.

    Follow-through is disabled, because the peers have none. Questions that go to manual review are left out.
    """
    course_directory = directory / "imported"
    course_directory.mkdir()
    import_output = subprocess.run(
        [GRADER, "import", source_path, "--id", "a"], cwd=course_directory, capture_output=True, text=True, check=True
    ).stdout
    disable_follow_through(course_directory / "exercises/a")
    subprocess.run(
        [GRADER, "batch", directory / "class", "-e", "a", "--out", "out"], cwd=course_directory, capture_output=True
    )
    manual_questions = set(re.findall(r"(\S+) \(\S+ points\) goes to (?:a person|manual review)", import_output))
    with open(course_directory / "out/grades.csv", encoding="utf-8-sig") as file:
        rows = {
            row["student_id"]: {column: value for column, value in row.items() if column not in manual_questions}
            for row in csv.DictReader(file)
        }
    return rows, import_output


def compare_scores(source_path: Path) -> None:
    """Print how many of `source_path`'s tests work after the import, and how many scores agree with the peer's."""
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        if "BEGIN QUESTION" in source_path.read_text():
            peer_scores = grade_with_otter(source_path, directory)
            rows, import_output = grade_with_grader(source_path, directory)
        else:
            peer_scores = grade_with_nbgrader(source_path, directory)
            rows, import_output = grade_with_grader(directory / "source/a" / NOTEBOOK_NAME, directory)

    def get_score_difference(name: str, question: str) -> float:
        """Return grader's score minus the peer's. A missing score counts as -1, so that it never agrees."""
        return float(rows[name].get(question) or -1) - peer_scores[name][question]

    # A test counts only if the peer gives the solution points for it.
    questions = [question for question, score in peer_scores["correct"].items() if score]
    broken = [question for question in questions if get_score_difference("correct", question) < -SCORE_TOLERANCE]
    pairs = [(name, question) for name in peer_scores for question in questions if question not in broken]
    mismatches = [
        f"{name}/{question}: grader {rows[name].get(question)}, peer {peer_scores[name][question]:g}"
        for name, question in pairs
        if abs(get_score_difference(name, question)) > SCORE_TOLERANCE
    ]
    print(
        f"{source_path}: {len(questions) - len(broken)} of {len(questions)} tests work; "
        f"{len(pairs) - len(mismatches)} of {len(pairs)} scores agree"
    )
    details = [f"broken by the import: {question}" for question in broken] + mismatches
    if broken:
        details += import_output.splitlines()
    for line in details:
        print(f"    {line}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        try:
            compare_scores(Path(argument).resolve())
        except subprocess.CalledProcessError as error:
            print(f"{argument}: {Path(error.cmd[0]).name} {error.cmd[1]} failed: {error.stderr[-600:]}")
        sys.stdout.flush()
