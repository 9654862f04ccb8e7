"""Undo or detect the damage to an id that pandas or a spreadsheet has parsed as a number."""

import re
from decimal import Decimal

_INTEGER_AS_FLOAT = re.compile(r"(\d+)[.,]00?")  # not 1.000, which may be a thousand
_SCIENTIFIC = re.compile(r"\d(?:[.,](\d+))?[eE]\+(\d{1,2})")
_EXACT_DIGIT_COUNT = 15  # of a double-precision float
RESAVE_ADVICE = "Use the file as the LMS exported it, or keep its ids as text (in pandas, read_csv(..., dtype=str))."


def restore_id(cell: str) -> str:
    """Return the integer that `cell` spells as 11.0 or 1.23E+2, if it has every digit. Otherwise return `cell`."""
    text = cell.strip()
    if (match := _INTEGER_AS_FLOAT.fullmatch(text)) and len(match[1]) <= _EXACT_DIGIT_COUNT:
        return match[1]
    if (match := _SCIENTIFIC.fullmatch(text)) and len(match[1] or "") == int(match[2]) < _EXACT_DIGIT_COUNT:
        return f"{Decimal(text.replace(',', '.')):f}"
    return cell


def is_rounded_id(id: str) -> bool:
    """Return whether `id` is a float whose digits cannot be restored, such as 1.23457E+11."""
    text = restore_id(id).strip()
    return bool(_INTEGER_AS_FLOAT.fullmatch(text) or _SCIENTIFIC.fullmatch(text))


def has_lost_zeros(id: str, original: str) -> bool:
    """Return whether `id` is `original` without its leading zeros."""
    return original.isdigit() and id != original and id == original.lstrip("0")
