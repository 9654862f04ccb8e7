"""Distinguish a student's words in the output from a library's, by finding them in the student's string literals.

Only text is compared, so it does not matter which code wrote the output, or whether a cache replayed it.
"""

import re
from collections.abc import Iterator

from grader.submission.parser import Submission
from grader.submission.script_splitter import Cell, find_string_literals

_TOKEN_PATTERN = re.compile(r"[a-z]+|[^\W\d_]", re.IGNORECASE)  # a Latin word, or one letter of another script
_ESCAPE_PATTERN = re.compile(r"\\u([0-9a-fA-F]{4})|\\(?:033|x1b)\[[\d;]*m|\\.", re.DOTALL)
# A format placeholder, a markup tag or a line end.
_PHRASE_SEPARATOR_PATTERN = re.compile(r"\{[^{}]*\}|%[-+ #\d.]*[sdrfge]\b|</?\w[^<>]*>|\[/?[a-z ]*\]|\n")
# A string item or key in the repr of a container.
_QUOTED_ITEM_PATTERN = re.compile(r"""(?<=[\[(, ])'[\w -]{1,40}'(?=[,\])])|(?<=[{ ])'\w+'(?=:)""")
# A literal of up to three words, which is as likely to name a column or a parameter as to be a remark.
_LABEL_PATTERN = re.compile(r"[\w-]+( [\w-]+){0,2}", re.ASCII)
_PHRASE_LENGTH = 3  # tokens; a longer literal matches piecewise, so that wrapping it does not matter
_MAX_MODULE_BYTES = 2**20


class AuthoredText:
    """The phrases in the string literals of `submission` and its modules, except those in `starter_cells`."""

    def __init__(self, submission: Submission, starter_cells: list[Cell]) -> None:
        modules = [content for name, content in submission.helper_files.items() if name.endswith(".py")]
        sources = [cell.source for cell in submission.cells]
        sources.append(b"\n".join(modules)[:_MAX_MODULE_BYTES].decode(errors="replace"))
        starter_literals = {literal for cell in starter_cells for literal in find_string_literals(cell.source)}
        self._source_lines = {line.strip() for source in sources for line in source.split("\n")}
        self._phrases: set[tuple[str, ...]] = set()
        self._label_words: set[str] = set()  # these count only on a line that has no library text
        for literal in {literal for source in sources for literal in find_string_literals(source)}:
            if _LABEL_PATTERN.fullmatch(literal):
                self._label_words.update(_tokenize_text(literal))
            elif literal not in starter_literals:
                self._phrases.update(_extract_phrases(literal))

    def mask_library_text(self, line: str) -> str:
        """Return `line` with each word that the student did not write replaced by spaces."""
        if self._is_echoed_source(line):
            return ""
        if re.search(r"[\[(=]|^ +'", line):  # the line may be part of a repr
            line = _QUOTED_ITEM_PATTERN.sub(lambda match: " " * len(match[0]), line)
        matches = list(_TOKEN_PATTERN.finditer(line))
        tokens = [match[0].lower() for match in matches]
        authored_indexes: set[int] = set()
        for length in range(1, _PHRASE_LENGTH + 1):
            for start in range(len(tokens) - length + 1):
                if tuple(tokens[start : start + length]) in self._phrases:
                    authored_indexes.update(range(start, start + length))
        is_table_row = re.search(r"\S {2,}\S", line)
        unmatched_tokens = {token for index, token in enumerate(tokens) if index not in authored_indexes}
        if not is_table_row and unmatched_tokens <= self._label_words:
            return line
        characters = list(line)
        for index, match in enumerate(matches):
            if index not in authored_indexes:
                characters[match.start() : match.end()] = " " * len(match[0])
        return "".join(characters)

    def _is_echoed_source(self, line: str) -> bool:
        """Return whether `line` is source code with a string literal, as quoted by a warning or a traceback."""
        is_source_line = line.startswith("  ") and line.strip() in self._source_lines
        return is_source_line and bool(re.search(r"""[(\[=] *\w?['"]""", line))


def _tokenize_text(text: str) -> list[str]:
    return [token.lower() for token in _TOKEN_PATTERN.findall(text)]


def _extract_phrases(literal: str) -> Iterator[tuple[str, ...]]:
    """Yield each sequence of _PHRASE_LENGTH tokens in `literal`. A shorter fragment is yielded whole."""
    text = _ESCAPE_PATTERN.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "\n", literal)
    for fragment in _PHRASE_SEPARATOR_PATTERN.split(text):
        tokens = _tokenize_text(fragment)
        for start in range(max(len(tokens) - _PHRASE_LENGTH + 1, bool(tokens))):
            yield tuple(tokens[start : start + _PHRASE_LENGTH])
