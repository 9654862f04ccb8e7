"""Generate mutants of an assignment's answers.

This is independent of grader's own mutation testing, so that a change to grader does not change the submissions.
"""

import difflib
import io
import random
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress

from IPython.core.inputtransformer2 import TransformerManager

_SWAPPED_TOKENS = [
    ("+", "-"),
    ("*", "/"),
    ("+=", "-="),
    ("*=", "/="),
    ("==", "!="),
    ("<", ">="),
    (">", "<="),
    ("and", "or"),
    ("True", "False"),
    ("min", "max"),
    ("argmin", "argmax"),
    ("sum", "mean"),
    ("exp", "log"),
    ("zeros", "ones"),
]
_REPLACEMENTS = dict(_SWAPPED_TOKENS) | {second: first for first, second in _SWAPPED_TOKENS}

type Answers = dict[str, str]  # the source of each answer cell by index, or of each answer file by relative path


def generate_mutants(solved: Answers, blank: Answers, seed: str) -> Iterator[tuple[str, Answers]]:
    """Yield the description and the answers of each single-token mutant of `solved`, shuffled with `seed`.

    Only lines that `blank` lacks are mutated, and every mutant is valid syntax.
    """
    sites = [(key, token) for key in sorted(solved) for token in _list_mutable_tokens(solved[key], blank.get(key, ""))]
    random.Random(seed).shuffle(sites)
    for key, token in sites:
        lines = solved[key].split("\n")
        (line_number, start_column), end_column = token.start, token.end[1]
        line, replacement = lines[line_number - 1], _get_replacement(token)
        lines[line_number - 1] = mutated_line = f"{line[:start_column]}{replacement}{line[end_column:]}"
        if _is_valid_syntax(source := "\n".join(lines)):
            description = f"{key}, line {line_number}, {token.string} to {replacement}: {mutated_line.strip()}"
            yield description, solved | {key: source}


def _list_mutable_tokens(solved_source: str, blank_source: str) -> list[tokenize.TokenInfo]:
    """Return the tokens of `solved_source` that have a replacement and are on a line that `blank_source` lacks."""
    matcher = difflib.SequenceMatcher(a=blank_source.split("\n"), b=solved_source.split("\n"), autojunk=False)
    provided_line_numbers = {
        block.b + offset + 1 for block in matcher.get_matching_blocks() for offset in range(block.size)
    }
    tokens = []
    with suppress(tokenize.TokenError, SyntaxError):  # a magic's arguments need not be Python tokens
        for token in tokenize.generate_tokens(io.StringIO(solved_source).readline):
            if token.start[0] not in provided_line_numbers and _get_replacement(token):
                tokens.append(token)
    return tokens


def _get_replacement(token: tokenize.TokenInfo) -> str | None:
    if token.type == tokenize.NUMBER:
        with suppress(ValueError):  # hexadecimal and imaginary literals have no replacement
            return str(int(token.string) + 1 if token.string.isdigit() else float(token.string) * 2 or 1.0)
    return _REPLACEMENTS.get(token.string) if token.type in (tokenize.OP, tokenize.NAME) else None


def _is_valid_syntax(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(TransformerManager().transform_cell(source), "<mutant>", "exec")
    except SyntaxError:
        return False
    return True
