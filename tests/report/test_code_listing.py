"""Code is highlighted line by line, unless a string spans several lines."""

import pytest

from grader.report.code_listing import highlight_source


def test_highlight_source_escapes_and_highlights_each_line():
    assert highlight_source("if a < 1:\n\n    b = '<i>'").split("\n") == [
        '<span class="k">if</span> a &lt; <span class="n">1</span>:',
        "",
        '    b = <span class="s">&#39;&lt;i&gt;&#39;</span>',
    ]


@pytest.mark.parametrize("source", ['a = """\nif 1\n"""', "a = '''\nif 1\n'''", 'a = "\\\nif 1\\\n"'])
def test_highlight_source_treats_line_in_multiline_string_as_string(source):
    assert highlight_source(source).split("\n")[1].startswith('<span class="s">if 1')
