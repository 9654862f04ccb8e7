"""Find the imports in source code with regular expressions, because the judge never parses a student's code."""

import re
from itertools import islice

# Each member repeats the name of its package, so without these limits the result could be quadratic in size.
_MAX_NAME_LENGTH, _MAX_MEMBERS = 200, 5_000
_FROM_CLAUSE = r"from[ \t]+([\w.]+)[ \t]+import"
_LINE_START = r"^[ \t]*(?:lazy[ \t]+)?"
_IMPORT = re.compile(rf"{_LINE_START}(?:{_FROM_CLAUSE}|import[ \t]+([\w., \t]+))", re.MULTILINE)
_FROM_IMPORT = re.compile(rf"{_LINE_START}{_FROM_CLAUSE}[ \t]*(\([\w,\s]{{1,2000}}|[\w, \t]+)", re.MULTILINE)
_RUN_MAGIC = re.compile(r"^[ \t]*%run[ \t]+([\w./]+)", re.MULTILINE)


def find_imported_modules(source: str) -> list[str]:
    """Return the dotted names of the modules that `source` imports. A relative name keeps its leading dots."""
    clauses = [clause for groups in _IMPORT.findall(source) for clause in "".join(groups).split(",")]
    return [clause.split()[0] for clause in clauses if clause.strip()]


def find_module_references(source: str) -> list[list[str]]:
    """Return the components of the name or path of each module that `source` imports or runs with `%run`."""
    names = find_imported_modules(source) + [path.removesuffix(".py") for path in _RUN_MAGIC.findall(source)]
    return [parts for name in names if (parts := re.findall(r"\w+", name))]


def find_imported_members(source: str) -> list[str]:
    """Return `a.b.c` for each `from a.b import c` in `source`, and `.c` for `from . import c`: it may be a module."""
    names = (
        f"{package[:_MAX_NAME_LENGTH].removesuffix('.')}.{member.split()[0]}"
        for package, members in _FROM_IMPORT.findall(source)
        for member in members.lstrip("(").split(",")
        if member.strip()
    )
    return list(islice(names, _MAX_MEMBERS))
