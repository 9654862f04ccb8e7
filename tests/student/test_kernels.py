"""`grader.check()` in kernels that receive no cell ids: the classic notebook's, and a stub of Colab's."""

import json
import os
import subprocess
import sys
import zipfile
from contextlib import contextmanager

from jupyter_client.manager import start_new_kernel
from support import PROVIDED_CODE, linux_only, make_answer_code, read_csv_rows, run_cli, write_files
from support.web import serve_directory

pytestmark = linux_only
COLAB_STUB_FILES = {
    "google/colab/__init__.py": "",
    "google/colab/_message.py": """import json
class MessageError(Exception):
    pass
def blocking_request(kind, **_):
    notebook = json.load(open('../open_notebook'))
    if 'error' in notebook:
        raise MessageError(notebook['error'])
    return {'ipynb': notebook}
""",
}


@contextmanager
def start_kernel(directory, **environment):
    """Yield a function that executes a cell in a new kernel and returns its output messages as text."""
    manager, client = start_new_kernel(cwd=directory, env=os.environ | environment)

    def run_cell(source):
        messages = []
        client.execute_interactive(source, output_hook=messages.append, timeout=120)
        return str([message["content"] for message in messages if message["msg_type"] != "execute_input"])

    try:
        yield run_cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_rerun_replaces_earlier_execution_without_cell_ids_or_setup_cell(tmp_path):
    with start_kernel(tmp_path) as run_cell:
        for source in (PROVIDED_CODE, make_answer_code(recall="TP / oops"), make_answer_code(recall="TP / (TP + FP)")):
            run_cell(source)
        output = run_cell("import grader; grader.check()")
        assert "8 of 10 points" in output
        assert "oops" not in output
        run_cell(make_answer_code())
        assert "10 of 10 points" in run_cell("grader.check()")
        assert "There are: accuracy" in run_cell("grader.check('recal')")


def test_colab_setup_cell_fetches_exercise_and_check_reads_open_notebook(lab_course):
    write_files(
        lab_course, {f"colab-site/{name}": text for name, text in COLAB_STUB_FILES.items()} | {"content/.keep": ""}
    )
    with (
        serve_directory(lab_course) as base_url,
        start_kernel(lab_course / "content", PYTHONPATH=str(lab_course / "colab-site")) as run_cell,
    ):
        run_cli("release", "quiz", "--out", "handout", "--url", f"{base_url}/handout/", cwd=lab_course)
        notebook = json.loads((lab_course / "handout/colab/quiz.ipynb").read_text())
        install_line, *setup_lines = notebook["cells"][0]["source"]
        # Install into a separate directory, because the kernel shares its environment with the other tests.
        pip_command = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", "colab-site"]
        subprocess.run([*pip_command, install_line.split('"')[1]], cwd=lab_course, check=True)
        assert "Ready. The last cell checks your work." in run_cell("import google.colab\n" + "".join(setup_lines))
        assert "colab-site" in run_cell("print(grader.__file__)")
        for cell in notebook["cells"]:
            source = "".join(cell["source"]).replace("double = ...", "double = 4").replace("why = ...", "why = 'So.'")
            cell |= {"source": source, "metadata": {"id": cell.pop("id")}}
        write_files(lab_course, dict.fromkeys(("open_notebook", "class/007.ipynb"), json.dumps(notebook)))
        assert "10 of 10 points" in run_cell("grader.check()")
        write_files(lab_course, {"open_notebook": json.dumps({"error": "frontend is busy"})})
        output = run_cell("grader.check()")
        assert "(frontend is busy). Keep its tab open" in output
        assert "MessageError" not in output
        assert "could not be fetched" in run_cell(f"grader.fetch('{base_url}/nothing.zip')")
    run_cli("batch", "class", "-e", "quiz", "--out", "out", cwd=lab_course)
    assert read_csv_rows(lab_course / "out/grades.csv")[0]["score"] == "10"
    assert "Notes" not in (lab_course / "out/feedback/007.html").read_text()
    with zipfile.ZipFile(lab_course / "handout/colab/quiz.zip") as archive:
        assert [name for name in archive.namelist() if "solution" in name] == []
