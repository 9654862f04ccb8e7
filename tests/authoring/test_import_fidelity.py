"""An imported test stays automatic, with the verdict that it has in Jupyter, unless it cannot run at all."""

import json

import pytest
from nbformat.v4 import new_code_cell, new_output
from support import read_csv_rows, run_cli, write_files
from support.notebooks import make_nbgrader_cell, make_otter_question, make_source_notebook

HIDDEN = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"


def import_and_grade(directory, source, submissions, files=None):
    """Return the report of importing `source`, and each submission's scores as one string, in question order."""
    write_files(directory, {"lab.ipynb": source} | (files or {}))
    write_files(directory / "class", {f"{name}.ipynb": notebook for name, notebook in submissions.items()})
    report = run_cli("import", "lab.ipynb", cwd=directory).stdout
    run_cli("batch", "class", "-e", "lab", "--out", "out", cwd=directory)
    rows = read_csv_rows(directory / "out/grades.csv")
    columns = list(rows[0])
    question_ids = columns[columns.index("max_score") + 1 : columns.index("review_points")]
    return report, {row["student_id"]: " ".join(row[id] for id in question_ids) for row in rows}


def test_threshold_above_the_solution_and_hidden_data_file_stay_automatic(tmp_path):
    def make_notebook(accuracy, conversion):
        answer = f"accuracy = {accuracy}\ndef load(path): return [{conversion}(row) for row in open(path)]"
        return make_source_notebook(
            make_nbgrader_cell("answer", answer, solution=True),
            make_nbgrader_cell("baseline", "assert accuracy >= 0.8", 1),
            make_nbgrader_cell("bonus", "assert accuracy >= 0.95", 2),
            make_nbgrader_cell("loading", HIDDEN.format("assert load('rows.txt') == [1, 2]"), 1),
        )

    submissions = {"same": make_notebook(0.9, "int"), "better": make_notebook(0.99, "str")}
    report, scores = import_and_grade(tmp_path, submissions["same"], submissions, {"rows.txt": "1\n2\n"})
    assert "bonus (2 points) stays automatic, though the solution fails it" in report
    assert "it uses the private file rows.txt, which a student's code can then read" in report
    assert scores == {"same": "1 0 1", "better": "1 2 0"}
    assert not list((tmp_path / "exercises").rglob("rows.txt"))
    assert "every automatic point" in run_cli("verify", "lab", cwd=tmp_path).stdout


def test_file_outside_the_notebooks_directory_is_imported_unless_only_a_hidden_test_names_it(tmp_path):
    source = make_source_notebook(
        "import os\nDATA = '../shared/data/'\nrows = [int(open(DATA + name).read()) for name in os.listdir(DATA)]",
        make_nbgrader_cell("answer", "total = sum(rows)", solution=True),
        make_nbgrader_cell("total", "assert total == 3", 1),
        make_nbgrader_cell("secret", HIDDEN.format("assert total == int(open('../key.txt').read())"), 1),
    )
    files = {
        "old/ps1/lab.ipynb": source,
        "old/shared/data/a.txt": "1",
        "old/shared/data/b.txt": "2",
        "old/key.txt": "3",
    }
    write_files(tmp_path, files | {"right.ipynb": source})
    assert "for students too: shared." in run_cli("import", "old/ps1/lab.ipynb", cwd=tmp_path).stdout
    result = json.loads(run_cli("check", "right.ipynb", "-e", "lab", "--json", cwd=tmp_path).stdout)
    assert result["score"] == 1 and "other-path" not in {finding["id"] for finding in result["findings"]}
    assert not list((tmp_path / "exercises").rglob("key.txt"))


def test_only_a_test_that_cannot_run_goes_to_a_person(tmp_path):
    source = make_source_notebook(
        make_nbgrader_cell("answer", "size = 3\ndef half(text):\n    return text / 2", solution=True),
        make_nbgrader_cell("broken_solution", "assert half('4') == 2", 1),
        make_nbgrader_cell("broken_test", "import numpy\nassert numpy.removed(size)", 1),
        "table = None\nimport missing_library\ntable = missing_library.load()",
        make_nbgrader_cell("table", "assert table and size == 3", 1),
    )
    write_files(tmp_path, {"lab.ipynb": source})
    report = run_cli("import", "lab.ipynb", cwd=tmp_path).stdout
    assert "broken_solution (1 points) stays automatic" in report
    assert "broken_test (1 points) goes to a person: AttributeError" in report
    assert "table (1 points) goes to a person" in report


def test_otter_output_may_be_pretty_printed_cleared_or_mixed_with_warnings(tmp_path):
    def make_notebook(answer):
        warning_outputs = [
            new_output("stream", name="stderr", text="UserWarning: old\n"),
            new_output("execute_result", {"text/plain": "40"}),
        ]
        tests = {
            "long": ("numbers()", "[" + ",\n ".join(map(str, range(40))) + "]"),
            "type": ("type(numbers())", "list"),
            "cleared_true": "isinstance(numbers(), list)",
            "cleared_value": "print('last')\nnumbers()[-1]",
            "warning": "len(numbers())",
        }
        cells = [cell for name, test in tests.items() for cell in make_otter_question(f"name: {name}", "pass", test)]
        cells[-3] = new_code_cell(tests["warning"], outputs=warning_outputs)
        return make_source_notebook(f"def numbers():\n    return {answer}  # SOLUTION", *cells)

    answers = {"right": "[*range(40)]", "wrong": "tuple(range(39))"}
    handouts = {name: make_source_notebook(f"def numbers(): return {answer}") for name, answer in answers.items()}
    report, scores = import_and_grade(tmp_path, make_notebook("list(range(40))"), handouts)
    assert "For a person: 0" in report and "fails it" not in report
    assert scores == {"right": "1 1 1 1 1", "wrong": "0 0 0 0 0"}


@pytest.mark.torch
def test_pytorch_tests_get_jupyters_verdicts(tmp_path):
    tests = {
        "gradient": "x = torch.zeros(3, requires_grad=True)\nswish(x).sum().backward()\nassert torch.allclose(x.grad, torch.full((3,), 0.5))",
        "gradcheck": "assert torch.autograd.gradcheck(swish, torch.randn(3, dtype=torch.double, requires_grad=True))",
        "step": "layer = torch.nn.Linear(2, 1)\nbefore = layer.weight.clone()\ntrain(layer, torch.optim.SGD(layer.parameters(), lr=1))\nassert not torch.equal(before, layer.weight)",
        "no_grad": "with torch.no_grad():\n    assert not predict(torch.nn.Linear(2, 1)).requires_grad",
        "loader": "assert loader.num_workers == 2 and len(list(loader)) == 4",
    }
    right_answer = """
def swish(x): return x * torch.sigmoid(x)
def predict(model): return model(torch.ones(2))
def train(model, optimizer):
    predict(model).backward()
    optimizer.step()
loader = torch.utils.data.DataLoader(range(8), batch_size=2, num_workers=2, persistent_workers=True)
"""
    wrong_answer = """
def swish(x): return x.detach() * torch.sigmoid(x)
def predict(model):
    with torch.enable_grad(): return model(torch.ones(2))
def train(model, optimizer): optimizer.step()
loader = torch.utils.data.DataLoader(range(8), batch_size=4, num_workers=2)
"""

    def make_notebook(answer):
        test_cells = [make_nbgrader_cell(id, source, 1) for id, source in tests.items()]
        return make_source_notebook("import torch", make_nbgrader_cell("answer", answer, solution=True), *test_cells)

    submissions = {"right": make_notebook(right_answer), "wrong": make_notebook(wrong_answer)}
    _, scores = import_and_grade(tmp_path, submissions["right"], submissions)
    assert scores == {"right": "1 1 1 1 1", "wrong": "0 0 0 0 0"}
