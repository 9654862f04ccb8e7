"""Build notebooks in the grader's, nbgrader's and Otter's formats."""

import json

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell

from grader.authoring.compiled_files import write_compiled_files
from support import write_files
from support.samples import build_official_grader


def make_source_notebook(*cells):
    """Return a notebook of `cells` as bytes. A string is a code cell, or a Markdown cell if it starts with `md:`."""
    notebook_cells = [_make_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    return nbformat.writes(new_notebook(cells=notebook_cells)).encode()


def _make_cell(source):
    return new_markdown_cell(source.removeprefix("md:")) if source.startswith("md:") else new_code_cell(source)


def build_notebook_grader(directory, *cells, files=None):
    """Compile and build the exercise `e` from a notebook of `cells`, and return its official `Grader`."""
    write_files(directory / "solutions/e", {"notebook.ipynb": make_source_notebook(*cells)} | (files or {}))
    write_compiled_files(directory / "solutions/e/notebook.ipynb", directory / "exercises/e")
    return build_official_grader(directory, "e")


def fill_answer_cells(handout, *answers):
    """Return `handout` with its blank answer cells replaced by `answers`, in order. None leaves a cell blank."""
    notebook, remaining_answers = json.loads(handout), list(answers)
    for cell in notebook["cells"]:
        is_blank = any(stub in "".join(cell["source"]) for stub in ("...", "YOUR ANSWER HERE", "YOUR CODE HERE"))
        if is_blank and remaining_answers and (answer := remaining_answers.pop(0)) is not None:
            cell["source"] = answer
    assert not remaining_answers
    return json.dumps(notebook).encode()


def make_nbgrader_cell(id, source, points=None, solution=False, task=False):
    cell = _make_cell(source)
    metadata = {"grade_id": id, "grade": points is not None and not task, "solution": solution, "task": task}
    cell.metadata["nbgrader"] = metadata | {"schema_version": 3} | ({} if points is None else {"points": points})
    return cell


def make_otter_question(config, solution, *tests):
    """Return the cells of one Otter question. Each of `tests` is a source string or a (source, output) pair."""
    cells = [new_raw_cell(f"# BEGIN QUESTION\n{config}"), new_raw_cell("# BEGIN SOLUTION"), solution]
    cells += [new_raw_cell("# END SOLUTION"), new_raw_cell("# BEGIN TESTS")]
    for test in tests:
        source, output = (test, None) if isinstance(test, str) else test
        outputs = [new_output("execute_result", {"text/plain": output})] if output else []
        cells.append(new_code_cell(source, outputs=outputs))
    return [*cells, new_raw_cell("# END TESTS"), new_raw_cell("# END QUESTION")]


def get_question_scores(result):
    return {question.id: question.score for question in result.questions}
