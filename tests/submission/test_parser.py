"""A notebook or script parses into cells in any encoding or format version, or is rejected with a reason."""

import ast
import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PDF_BYTES, make_notebook, make_zip

from grader.errors import UnreadableSubmissionError
from grader.submission.archives import extract_archives
from grader.submission.parser import MAX_FILE_BYTES, parse_submission, read_submitted_file
from grader.submission.script_splitter import split_script

NOTEBOOK = make_notebook("a = 'é'\nb = 2", "md:text", "c = 3")
CELL_SOURCES = ["a = 'é'\nb = 2", "c = 3"]
STATEMENTS = [
    "x = 1",
    "y = (\n1,\n2)",
    's = """\nnot = code (\n# %%\n"""',
    "@wrap\n@again\ndef f():\n    pass\n# aside\n    return 1",
    "try:\n    a\nexcept E:\n    b\nfinally:\n    c",
    "if a:\n    b\n\nelse:\n    c",
    "z = 1 + \\\n2",
    "t = 'it\\'s (' # )[",
    "else_where = {\n'k': 1\n}",
    "class A:\n\tb = 1",
]


def make_legacy_notebook(version, keep_line_ends):
    cells = [{"cell_type": "code", "input": source.splitlines(keep_line_ends)} for source in CELL_SOURCES]
    cells.append({"cell_type": "heading", "source": "H"})
    return json.dumps({"nbformat": version, "worksheets": [{"cells": cells}]}).encode()


@pytest.mark.parametrize(
    "content",
    [
        NOTEBOOK,
        b"\xef\xbb\xbf" + NOTEBOOK.replace(b"\n", b"\r\n").replace(b"\\n", b"\\r\\n"),
        NOTEBOOK.decode().encode("utf-16"),
        NOTEBOOK.replace(b'"metadata": {}', b'"outputs": [{"x": NaN}], "id": 7'),
        json.dumps({"cells": [{"source": source} for source in CELL_SOURCES]}).encode(),
        make_legacy_notebook(3, keep_line_ends=True),
        make_legacy_notebook(2, keep_line_ends=False),
        "# %%\na = 'é'\nb = 2\n# %% [markdown]\n# text\n#%% title\nc = 3\n".encode(),
        "# -*- coding: cp1252 -*-\r\n# In[1]:\r\na = 'é'\r\nb = 2\r\n# In[ ]:\r\nc = 3".encode("cp1252"),
        "# coding: mac-roman\n# %%\na = 'é'\nb = 2\n# %%\nc = 3".encode("mac-roman"),
        *(
            "# %%\r\na = 'é'\r\nb = 2\r\n# %%\r\nc = 3".encode(encoding)
            for encoding in ("cp1252", "utf-16", "utf-16-le", "utf-16-be")
        ),
    ],
)
def test_cells_are_identical_across_encodings_and_formats(content):
    assert [cell.source for cell in parse_submission("any.name", content).cells][-2:] == CELL_SOURCES


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b" \n", "empty"),
        (NOTEBOOK[:90], "cut off"),
        (b'{"name": 1}', "not a notebook"),
        (b"[1, 2]", "not a notebook"),
        (b'{"cells": [{"source": 5}]}', "not a notebook"),
        (NOTEBOOK[40:], "damaged"),
        (b"https://example.edu/drive/1?usp=sharing", "no Python code"),
        (PDF_BYTES, "a PDF"),
        (b"\n<!DOCTYPE html><html>", "HTML export"),
        (b"x = 1\x00\x01\x02\x00\x00\x07", "binary"),
        (b'{"cells":' + b"[" * 100_000, "nested too deeply"),
        (b'{"cells":[' + b"[]," * 3_000_000, "more data"),
        (b"x = 1\n" * 6000, "5,000 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_rejected_with_reason(content, reason):
    with pytest.raises(UnreadableSubmissionError, match=reason):
        parse_submission("work.ipynb", content)


def test_size_limit_accepts_50_mb_notebook_and_rejects_larger_file(tmp_path):
    images = b'"outputs": ["' + b"A" * 17_000_000 + b'"]'
    assert len(parse_submission("big", NOTEBOOK.replace(b'"metadata": {}', images)).cells) == 2
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UnreadableSubmissionError, match="huge is over the limit of 200 MB"):
        read_submitted_file(tmp_path / "huge")


def test_zip_bomb_is_rejected_before_extraction():
    with pytest.raises(UnreadableSubmissionError, match="over the limit of 2,000 files or 200 MB"):
        extract_archives({"work.zip": make_zip({f"{number}.py": bytes(2**20) for number in range(201)})})


@given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=8))
def test_script_splits_at_statement_boundaries(statements):
    cells, has_markers = split_script("\n".join(statements))
    assert not has_markers
    expected_trees = [ast.dump(ast.parse(statement)) for statement in statements]
    assert [ast.dump(ast.parse(cell.source)) for cell in cells] == expected_trees


@pytest.mark.parametrize("invalid_statement", ["x = (1 +", "Here's my answer", 's = """open', "  y = 2", "print(1))"])
def test_invalid_statement_does_not_affect_adjacent_cells(invalid_statement):
    cells, _ = split_script(f"a = 1\n{invalid_statement}\nb = f(2)")
    assert [cell.source for cell in cells] == ["a = 1", invalid_statement, "b = f(2)"]


@given(st.binary() | st.text().map(str.encode), st.integers(0, len(NOTEBOOK)), st.integers(0, len(NOTEBOOK)))
def test_corrupt_file_parses_or_raises_unreadable_error(random_bytes, start, end):
    for content in (random_bytes, NOTEBOOK[:start] + random_bytes + NOTEBOOK[end:]):
        with contextlib.suppress(UnreadableSubmissionError):
            for cell in parse_submission("x", content).cells:
                cell.source.encode()  # raises UnicodeEncodeError for a lone surrogate
                assert cell.first_line > 0
