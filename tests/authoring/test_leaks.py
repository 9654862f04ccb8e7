"""Nothing private is in a release for students, wherever the author put it."""

import base64
import io
import json
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbformat.v4 import new_markdown_cell, new_raw_cell
from support import make_zip, read_csv_rows, run_cli, write_files
from support.notebooks import fill_answer_cells, make_nbgrader_cell, make_otter_question, make_source_notebook

from grader.authoring.notebook.compile import compile_notebook
from grader.authoring.release.leak_scan import validate_no_private_content
from grader.errors import ExerciseError

SECRET = "plantedsecret"
QUESTION = ["x = 1  # SOLUTION", "# TEST x\nassert x == 1"]
# Each is a list of cells, in which {note} stands for any other text on a marker's line.
PRIVATE_POSITIONS = [
    [f"### BEGIN SOLUTION{{note}}\na = '{SECRET}'\n### END SOLUTION{{note}}"],
    [f"a = '{SECRET}'  # BEGIN SOLUTION{{note}}\nb = '{SECRET}'  # END SOLUTION{{note}}"],
    [f"a = '{SECRET}'  # SOLUTION{{note}}"],
    [f"a = '{SECRET}'  #SOLUTION NO PROMPT{{note}}"],
    [f"a = dict(\n    key='{SECRET}',\n)  # SOLUTION{{note}}"],
    [f"a = dict(  # SOLUTION{{note}}\n    key='{SECRET}',\n)"],
    [f"def f():\n    return (\n        '{SECRET}'\n    )  # SOLUTION{{note}}"],
    [f"a = dict(\n    key='{SECRET}',  # SOLUTION{{note}}\n)"],
    [f"md:<!-- BEGIN SOLUTION{{note}} -->\n{SECRET}\n<!-- END SOLUTION -->"],
    [f"md:Why?\n=== BEGIN MARK SCHEME ==={{note}}\n{SECRET}\n=== END MARK SCHEME ==="],
    [f"# BEGIN MARK SCHEME{{note}}\n# {SECRET}\n# END MARK SCHEME\nc = 1"],
    [
        f"# TEST t{{index}}\nassert x\n### BEGIN HIDDEN TESTS{{note}}\nassert x != '{SECRET}'\n### END HIDDEN TESTS{{note}}"
    ],
    [f"# MANUAL m{{index}}\n# rubric = ['{SECRET}']"],
]
MODULE = f"def double(value):\n    ### BEGIN SOLUTION\n    return 2 * value  # {SECRET}\n    ### END SOLUTION\n"


def iter_contents(files):
    """Yield (path, content) for `files`, for each member of an archive, and for each unpacked reference."""
    for path, content in files.items():
        yield path, content
        if path.endswith((".zip", ".whl")):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                yield from iter_contents({f"{path}/{name}": archive.read(name) for name in archive.namelist()})
        elif path.endswith("reference.json"):
            yield path, zlib.decompress(base64.b64decode(json.loads(content)["packed"]))


def find_secret(directory, secret=SECRET):
    files = {str(path): path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    assert files
    return [path for path, content in iter_contents(files) if secret.encode() in content]


def make_cells(positions, note):
    cells = [cell for position in positions for cell in position]
    return [cell.replace("{note}", note).replace("{index}", str(index)) for index, cell in enumerate(cells)]


@settings(max_examples=60)
@given(
    positions=st.lists(st.sampled_from(PRIVATE_POSITIONS), min_size=1, max_size=5),
    note=st.sampled_from(["", " ###", " (1 point)", ": part b", " - Q3, 2 pts"]),
)
def test_compiled_public_files_lack_text_from_any_private_position(tmp_path_factory, positions, note):
    directory = write_files(
        tmp_path_factory.mktemp("e"), {"notebook.ipynb": make_source_notebook(*QUESTION, *make_cells(positions, note))}
    )
    public_files = compile_notebook(directory / "notebook.ipynb").public
    assert [path for path, content in public_files.items() if SECRET.encode() in content] == []


def test_no_public_release_holds_text_from_any_private_position(tmp_path):
    cells = [
        '# SETTINGS\n# private_files = ["answers.py"]\n# hidden_variants = [{ data = "unseen" }]\n\nfrom grader import reference',
        "size = len(open('data.txt').read())",
        *QUESTION,
        *make_cells(PRIVATE_POSITIONS, " (1 point)"),
        "from answers import OFFSET  # SOLUTION NO PROMPT\ntotal = size + OFFSET  # SOLUTION",
        "# TEST total\nassert total == reference.total\n# BEGIN HIDDEN TESTS\nassert open('labels.txt').read()\n# END HIDDEN TESTS",
    ]
    private_files = {
        "answers.py": f"OFFSET = 2  # {SECRET}",
        "labels.txt": f"{SECRET} labels",
        "unseen/data.txt": SECRET,
    }
    write_files(
        tmp_path / "solutions/e", {"notebook.ipynb": make_source_notebook(*cells), "data.txt": "public"} | private_files
    )
    run_cli("build", cwd=tmp_path)
    for options in (["--solutions"], ["--for", "gradescope"], ["--url", "https://example.edu/lab"]):
        run_cli("release", "e", *options, cwd=tmp_path)
    run_cli("release", "e", "--for", "web", "--out", "dist/web", cwd=tmp_path)
    assert find_secret(tmp_path / "dist") == []
    assert find_secret(tmp_path / "dist-private")


@pytest.mark.parametrize(
    "cell",
    [
        "# begin solution\na = 1\n# end solution",
        "# Begin Solution (2 points)\na = 1\n# End Solution",
        "# BEGIN_SOLUTION\na = 1\n# END_SOLUTION",
        "# BEGIN  SOLUTION\na = 1\n# END  SOLUTION",
        "a = 1  # solution",
        "a = 1  # Solution (2 points)",
        "# TEST t\n### begin hidden tests\nassert x\n### end hidden tests",
        "# TEST t\n### BEGIN HIDDEN TEST\nassert x\n### END HIDDEN TEST",
        "md:<!-- begin solution -->\nBecause.\n<!-- end solution -->",
        "md:<!-- BEGIN SOLUTION --> Because. <!-- END SOLUTION -->",
        "md:BEGIN HIDDEN TESTS\nBecause.\nEND HIDDEN TESTS",
    ],
)
def test_misspelled_marker_is_rejected_with_its_cell_number(tmp_path, cell):
    write_files(tmp_path, {"notebook.ipynb": make_source_notebook(*QUESTION, cell)})
    with pytest.raises(ExerciseError, match="cell 3"):
        compile_notebook(tmp_path / "notebook.ipynb")


@pytest.mark.parametrize(
    "cell", ["w = 1  # solution of the normal equations", "md:Begin solution attempts early.", "# Solution\ny = 2"]
)
def test_word_solution_outside_a_marker_is_released(tmp_path, cell):
    write_files(tmp_path, {"notebook.ipynb": make_source_notebook(*QUESTION, cell)})
    assert cell.removeprefix("md:").encode() in compile_notebook(tmp_path / "notebook.ipynb").public["starter.py"]


@pytest.mark.parametrize(
    "files",
    [
        {"data/notes.md": b"BEGIN MARK SCHEME"},
        {"data/other.py": b"a = 1  # SOLUTION"},
        {"data/hidden_checks.py": b""},
        {"data/old.zip": make_zip({"inner.zip": make_zip({"lab.py": "### BEGIN HIDDEN TESTS"})})},
    ],
)
def test_scan_refuses_a_marker_or_a_private_name(files):
    with pytest.raises(ExerciseError, match="Nothing was released"):
        validate_no_private_content(files, None)


@pytest.fixture
def file_course(tmp_path):
    run_cli("new", "e", "--files", cwd=tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--for", "web"]])
def test_release_refuses_a_copy_of_a_private_file_and_writes_nothing(file_course, options):
    write_files(file_course, {"exercises/e/assets/example.py": (file_course / "solutions/e/solution.py").read_bytes()})
    assert "solution.py" in run_cli("release", "e", *options, cwd=file_course, status=3).stderr
    assert not (file_course / "dist").exists()


@pytest.mark.slow
def test_public_and_private_releases_never_share_a_directory(file_course):
    run_cli("release", "e", "--out", "public", cwd=file_course)
    for options in (["--solutions"], ["--for", "gradescope"]):
        assert (
            "students get"
            in run_cli("release", "e", *options, "--out", "public/more", cwd=file_course, status=2).stderr
        )
    run_cli("release", "e", "--solutions", "--out", "mixed/more", cwd=file_course)
    for options in ([], ["--for", "web"]):
        assert "is private" in run_cli("release", "e", *options, "--out", "mixed", cwd=file_course, status=2).stderr


@pytest.mark.slow
def test_handout_has_a_module_stub_and_checks_the_student_copy(tmp_path):
    cells = [
        "from doubling import double\nsix = double(3) + 0",
        *QUESTION,
        "# TEST double\nassert double(2) == 4 and six == 6",
    ]
    write_files(tmp_path / "solutions/e", {"notebook.ipynb": make_source_notebook(*cells), "doubling.py": MODULE})
    run_cli("build", cwd=tmp_path)
    for _ in range(2):
        run_cli("release", "e", "--url", "https://example.edu/lab", cwd=tmp_path)
    run_cli("start", "e", "started", cwd=tmp_path)
    handout = tmp_path / "dist"
    assert find_secret(handout) == find_secret(tmp_path / "started") == []
    write_files(handout, {"e.ipynb": fill_answer_cells((handout / "e.ipynb").read_bytes(), "x = 1")})
    assert "1 of 2 points" in run_cli("check", "e.ipynb", cwd=handout, status=1).stdout
    write_files(handout, {"doubling.py": "def double(value):\n    return value + value\n"})
    assert "2 of 2 points" in run_cli("check", "e.ipynb", cwd=handout).stdout
    assert "doubling.py" in run_cli("release", "e", "--for", "web", "--out", "web", cwd=tmp_path, status=2).stderr


@pytest.mark.slow
def test_otter_autograder_files_and_student_files_are_withheld(tmp_path):
    config = new_raw_cell("# ASSIGNMENT CONFIG\nautograder_files: [model.py, key.txt]\nstudent_files: [out.txt]")
    solution = "from model import TEXT # SOLUTION NO PROMPT\nopen('out.txt', 'w').write(TEXT[:3]) # SOLUTION"
    tests = [("open('out.txt').read() == open('key.txt').read()[:3]", "True")]
    files = {"model.py": f"TEXT = '{SECRET}'", "key.txt": f"{SECRET} key", "out.txt": SECRET}
    write_files(
        tmp_path / "source",
        {"e.ipynb": make_source_notebook(config, *make_otter_question("name: q1", solution, *tests))} | files,
    )
    write_files(
        tmp_path, {"class/blank.py": "import os", "class/right.py": f"open('out.txt', 'w').write('{SECRET[:3]}')"}
    )
    assert "is now hidden" in run_cli("import", "source/e.ipynb", cwd=tmp_path).stdout
    run_cli("release", "e", cwd=tmp_path)
    assert find_secret(tmp_path / "dist") == []
    run_cli("batch", "class", "-e", "e", "--out", "out", cwd=tmp_path)
    assert [row["score"] for row in read_csv_rows(tmp_path / "out/grades.csv")] == ["0", "1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "setup", "draw"),
    [
        (
            "generate:\n  seed: 918273",
            "import numpy as np",
            "np.random.seed(918273) # SEED\nx = np.random.randint(10**6)",
        ),
        (
            "seed:\n  variable: rng_seed\n  autograder_value: 918273\n  student_value: 5",
            "import numpy as np\nrng_seed = 918273",
            "x = np.random.RandomState(rng_seed).randint(10**6)",
        ),
    ],
)
def test_otter_grading_seed_is_withheld_and_still_grades(tmp_path, config, setup, draw):
    expected = np.random.RandomState(918273).randint(10**6)
    tests = [("0 <= x < 10**6", "True"), (f"x == {expected}", "True"), f"# HIDDEN\nassert x % 7 == {expected % 7}"]
    question = make_otter_question("name: q1\npoints: 3", f"{draw} # SOLUTION", *tests)
    write_files(
        tmp_path, {"e.ipynb": make_source_notebook(new_raw_cell(f"# ASSIGNMENT CONFIG\n{config}"), setup, *question)}
    )
    report = run_cli("import", "e.ipynb", cwd=tmp_path).stdout
    assert report.count("fails without the grading seed") == 1 and "goes to a person" not in report
    run_cli("release", "e", cwd=tmp_path)
    assert find_secret(tmp_path / "dist", "918273") == find_secret(tmp_path / "dist", str(expected)) == []
    handout = (tmp_path / "dist/e.ipynb").read_bytes()
    answers = {"right": draw.split("\n")[-1], "typed": "x = 7" if expected % 7 else "x = 8"}
    write_files(
        tmp_path, {f"class/{name}.ipynb": fill_answer_cells(handout, answer) for name, answer in answers.items()}
    )
    run_cli("batch", "class", "-e", "e", "--out", "out", cwd=tmp_path)
    assert [row["score"] for row in read_csv_rows(tmp_path / "out/grades.csv")] == ["3", "1"]


def test_import_keeps_the_tests_of_a_manual_otter_question(tmp_path):
    cells = make_otter_question("name: q1\nmanual: true\npoints: 2", "x = 1 # SOLUTION", ("x == 1", "True"))
    write_files(tmp_path, {"e.ipynb": make_source_notebook(*cells)})
    assert (
        "Tested questions: 1, worth 0. For a person: 1, worth 2." in run_cli("import", "e.ipynb", cwd=tmp_path).stdout
    )


@pytest.mark.parametrize(
    ("removed_source", "message"),
    [
        ("# END QUESTION", "question q1 has no `# END QUESTION`"),
        ("# END SOLUTION", "question q1 has no `# END SOLUTION`"),
        ("# BEGIN TESTS", "`# END TESTS` after question q1"),
    ],
)
def test_import_refuses_an_unpaired_otter_block(tmp_path, removed_source, message):
    cells = make_otter_question("name: q1", "x = 1 # SOLUTION", "x == 1")
    write_files(
        tmp_path,
        {"e.ipynb": make_source_notebook(*(cell for cell in cells if getattr(cell, "source", "") != removed_source))},
    )
    assert message in run_cli("import", "e.ipynb", cwd=tmp_path, status=2).stderr


def test_import_finds_fenced_otter_blocks_among_text(tmp_path):
    cells = [
        new_markdown_cell("Intro\n```otter\n# BEGIN QUESTION\nname: q1\nmanual: true\npoints: 2\n```\nWhy?"),
        new_markdown_cell(
            f"```otter\n# BEGIN SOLUTION\n```\n{SECRET}\n```otter\n# END SOLUTION\n```\n```otter\n# END QUESTION\n```"
        ),
    ]
    write_files(tmp_path, {"e.ipynb": make_source_notebook(*cells)})
    assert "For a person: 1, worth 2" in run_cli("import", "e.ipynb", cwd=tmp_path).stdout
    assert find_secret(tmp_path / "exercises") == []
    assert "Why?" in (tmp_path / "exercises/e/starter.py").read_text()


def test_otter_cell_is_ignored_whatever_follows_the_marker(tmp_path):
    notes = [f"# IGNORE (scratch work)\nprint('{SECRET}')", f"md:## Ignore ## for the TAs\n{SECRET}"]
    write_files(
        tmp_path,
        {"e.ipynb": make_source_notebook(*notes, *make_otter_question("name: q1", "x = 1 # SOLUTION", "x == 1"))},
    )
    run_cli("import", "e.ipynb", cwd=tmp_path)
    assert find_secret(tmp_path / "exercises") == []


def test_nbgrader_hashed_autotest_is_withheld_and_a_plain_one_is_released(tmp_path):
    answer = make_nbgrader_cell(
        "a", f"### BEGIN SOLUTION\nsize = 12\nword = '{SECRET}'\n### END SOLUTION", solution=True
    )
    test = make_nbgrader_cell("t", "### AUTOTEST size\n### HASHED AUTOTEST word", points=2)
    write_files(tmp_path, {"e.ipynb": make_source_notebook(answer, test)})
    run_cli("import", "e.ipynb", cwd=tmp_path)
    run_cli("release", "e", cwd=tmp_path)
    assert find_secret(tmp_path / "dist") == []
    write_files(
        tmp_path, {"class/right.py": f"size = 12\nword = '{SECRET}'", "class/wrong.py": "size = 12\nword = 'no'"}
    )
    run_cli("batch", "class", "-e", "e", "--out", "out", cwd=tmp_path)
    assert [row["score"] for row in read_csv_rows(tmp_path / "out/grades.csv")] == ["2", "0"]


def test_nbgrader_mark_scheme_in_an_answer_cell_is_withheld(tmp_path):
    answer = f"md:Why?\nBEGIN SOLUTION\nBecause.\nEND SOLUTION\nBEGIN MARK SCHEME\n{SECRET}\nEND MARK SCHEME"
    write_files(tmp_path, {"e.ipynb": make_source_notebook(make_nbgrader_cell("why", answer, points=2, solution=True))})
    run_cli("import", "e.ipynb", cwd=tmp_path)
    assert find_secret(tmp_path / "exercises") == []
    assert SECRET in (tmp_path / "solutions/e/marking.toml").read_text()
