"""Support Google Colab, which has no handout directory and does not store the open notebook as a file."""

import json
import sys
from pathlib import Path

from grader.errors import GraderError, UsageError
from grader.file_io import replace_file
from grader.student.starter_files import update_marker_file
from grader.submission.archives import extract_archives
from grader.submission.parser import Submission, parse_submission


def fetch(url: str) -> None:
    """Download an exercise and its data from `url`, the ZIP file that `grader release --url` wrote."""
    import httpx

    try:
        content = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
        extracted_files = extract_archives({"handout.zip": content})
        files = {name.partition("/")[2]: file_content for name, file_content in extracted_files.items()}
        locations = [name.removesuffix("/exercise.toml") for name in files if name.endswith("/exercise.toml")]
        if not locations:
            raise UsageError("it is no handout")
    except (httpx.HTTPError, httpx.InvalidURL, GraderError) as error:
        print(f"{url} could not be fetched ({str(error).splitlines()[0]}). Tell your instructor.", file=sys.stderr)
        return
    for name, file_content in files.items():
        path = Path(name)
        is_inside_cwd = path.resolve().is_relative_to(Path.cwd().resolve())
        if is_inside_cwd and (name.startswith("exercises/") or not path.exists()):
            replace_file(path, file_content)
    update_marker_file(Path(), locations[0])
    print("Ready. The last cell checks your work.")


def read_open_notebook() -> Submission | None:
    """Return the notebook that is open in Colab, or None outside Colab. Raise UsageError if Colab does not send it."""
    if "google.colab" not in sys.modules:
        return None
    from google.colab import _message

    advice = "Keep its tab open, and run this cell again."
    try:
        reply = _message.blocking_request("get_ipynb", timeout_sec=60)
    except _message.MessageError as error:
        raise UsageError(f"Colab did not hand over the notebook ({error}). {advice}") from error
    if not reply:
        raise UsageError(f"Colab did not hand over the notebook. {advice}")
    return parse_submission("this notebook", json.dumps(reply["ipynb"]).encode())
