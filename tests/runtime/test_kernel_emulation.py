"""The notebooks in tests/samples/kernel print the same here as in a real kernel."""

import pytest
from support import make_notebook
from support.samples import SAMPLES_DIRECTORY

from grader.submission.script_splitter import split_script

NOTEBOOKS = sorted((SAMPLES_DIRECTORY / "kernel").glob("*.py"))


def run_in_kernel(cells, working_directory):
    """Run `cells` in a real Jupyter kernel, and return the text that each one prints or displays."""
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(cwd=working_directory)
    try:
        outputs = []
        for cell in cells:
            messages = []
            client.execute_interactive(cell, output_hook=messages.append, timeout=60)
            contents = [message["content"] for message in messages]
            assert [content for content in contents if "ename" in content] == []
            texts = [
                content["text"] if "text" in content else content["data"]["text/plain"] + "\n"
                for content in contents
                if content.get("name") == "stdout" or "data" in content
            ]
            outputs.append("".join(texts))
        return outputs
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_cell_output_matches_real_kernel(grade_file, tmp_path, path):
    cells = [cell.source for cell in split_script(path.read_text())[0]]
    result = grade_file(make_notebook(*cells))
    error_ids = ("exception", "syntax-error", "timeout")
    assert [finding.message for finding in result.findings if finding.id in error_ids] == []
    assert [listing.output for listing in result.listings] == run_in_kernel(cells, tmp_path)
