"""Normalize names and ids, so that they match across LMSs and spreadsheets."""

import re
import unicodedata

from grader.lms.identifiers import restore_id


def normalize_student_id(id: str) -> str:
    """Return a key for `id` that survives a spreadsheet or pandas, which drop leading zeros and may add ".0"."""
    id = restore_id(id)
    return id.lstrip("0") if id.isdigit() else unicodedata.normalize("NFC", id).casefold()


def tokenize_name(name: str) -> list[str]:
    """Split `name` into case-folded words, without accents or punctuation."""
    unaccented_name = "".join(
        character
        for character in unicodedata.normalize("NFKD", name.casefold())
        if not unicodedata.combining(character)
    )
    return re.findall(r"[^\W_]+", re.sub(r"['’`]", "", unaccented_name))


def make_name_key(name: str) -> str:
    """Return a key for `name` that ignores word order, case, accents and punctuation."""
    return " ".join(sorted(tokenize_name(name)))


def sort_name_letters(name: str) -> list[str]:
    """Return a key for `name` that also ignores word boundaries, which Canvas's file names omit."""
    return sorted("".join(tokenize_name(name)))
