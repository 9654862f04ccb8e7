"""Decide which of a test cell's names the judge defines, and which it reads from the student's process."""

import ast
import builtins
import symtable
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from grader.authoring.notebook.parser import SourceCell, TestCellOptions
from grader.authoring.notebook.questions import DraftCase
from grader.exercise import regions
from grader.exercise.starter_parser import parse_cell_ast, strip_magics
from grader.submission import name_analysis
from grader.submission.script_splitter import Cell


@dataclass(frozen=True)
class TestCellScope:
    """Where the global names of one test case come from, and which of them outlive it."""

    # The source of each of the author's imports and test helpers, by name. The judge runs these itself.
    trusted_definitions: dict[str, str]
    # Names that are read from the student, although a built-in or an `import *` may define them too.
    student_names: list[str]
    # Names that the test sets and other code reads. "*" adds any name that the student's later cells use.
    exported_names: list[str]
    # Every variable that the test reads, and that earlier code or an earlier test sets.
    read_variables: list[str]


def analyze_scope(case: DraftCase, cells: list[SourceCell], is_visible: bool) -> TestCellScope:
    """Return the scope of `case`, whose cell is one of the notebook's `cells`."""
    cell_index = next(index for index, cell in enumerate(cells) if cell is case.cell)
    earlier_cells, later_cells = cells[:cell_index], cells[cell_index + 1 :]
    names_read_by_code = {name for cell in cells if cell.kind == "code" for name in _find_reads_outside_helpers(cell)}
    definitions, bound_names = _collect_definitions(earlier_cells, names_read_by_code, is_visible)
    required_names = _find_transitive_reads(case.source, definitions)
    if not required_names & bound_names:
        # The test reads no other variable of the student's, so the question must be about an import.
        bound_names |= _find_solution_only_imports(earlier_cells)
        definitions = {name: source for name, source in definitions.items() if name not in bound_names}
    definitions = {name: source for name, source in definitions.items() if name in required_names or name == "*"}
    student_names = [name for name in required_names & bound_names if "*" in definitions or hasattr(builtins, name)]
    read_variables = sorted(required_names & bound_names - _find_names_assigned_before_use(case.source))
    if case.options.isolated:
        return TestCellScope(definitions, sorted(student_names), [], read_variables)
    exported_names = _find_exported_names(case.source, later_cells, names_read_by_code)
    if is_visible:
        exported_names.add("*")
    return TestCellScope(definitions, sorted(student_names), sorted(exported_names), read_variables)


def _find_transitive_reads(source: str, definitions: dict[str, str]) -> set[str]:
    """Return the global names that `source` reads, directly or through the `definitions` that it uses."""
    read_names = set[str]()
    pending_names = set(_find_global_reads(source))
    while pending_names:
        read_names |= pending_names
        pending_sources = [definitions.get(name, "") for name in pending_names]
        pending_names = {name for definition in pending_sources for name in _find_global_reads(definition)} - read_names
    return read_names


def _find_exported_names(source: str, later_cells: list[SourceCell], names_read_by_code: set[str]) -> set[str]:
    """Return the names that the test `source` modifies, and that a code cell or a test in `later_cells` reads."""
    names_read_later: set[str] = set()
    for later_test in (_get_full_source(cell) for cell in later_cells if cell.kind == "test"):
        names_read_later |= _find_global_reads(later_test) - _find_names_assigned_before_use(later_test)
    modified_names: set[str] = set()
    defined_names: set[str] = set()
    for node in _parse_statements(source):
        modified_names |= name_analysis.find_modified_names(node) | _find_deleted_names(node)
        if _is_definition(node):
            defined_names.update(name for name, _ in name_analysis.iter_bindings(node))
    return (modified_names & names_read_by_code) | ((modified_names - defined_names) & names_read_later)


def _collect_definitions(
    cells: list[SourceCell], names_read_by_code: set[str], is_visible: bool
) -> tuple[dict[str, str], set[str]]:
    """Return the source of each trusted definition by name, and all other bound names, as they are after `cells`."""
    trusted_definitions: dict[str, str] = {}
    bound_names: set[str] = set()
    for cell in cells:
        is_test = cell.kind == "test"
        if cell.kind not in ("code", "test", "settings") or (is_test and cell.parse_options(TestCellOptions).isolated):
            continue
        source = regions.remove_regions(cell.body, "HIDDEN TESTS") if is_visible and is_test else _get_full_source(cell)
        for node in _parse_statements(source):
            imports = dict(_iter_imports(node))
            is_helper = isinstance(node, ast.FunctionDef) and not cell.is_answer and node.name not in names_read_by_code
            bindings = dict(name_analysis.iter_bindings(node))
            for name in [*bindings, *imports.keys() - bindings.keys()]:
                bound_names.discard(name)
                if name in imports:
                    # `import a.b` and `from a import *` add to earlier imports under the same `name`.
                    is_cumulative = name == "*" or isinstance(node, ast.Import)
                    previous_lines = trusted_definitions.get(name, "").splitlines() if is_cumulative else []
                    trusted_definitions[name] = "\n".join(dict.fromkeys([*previous_lines, imports[name]]))
                elif is_helper or (is_test and _is_definition(node)):
                    trusted_definitions[name] = ast.unparse(node)
                else:
                    trusted_definitions.pop(name, None)
                    bound_names.add(name)
    trusted_definitions.pop("reference", None)
    return trusted_definitions, bound_names


def _find_solution_only_imports(cells: list[SourceCell]) -> set[str]:
    """Return the names that the solution in `cells` imports, and that no provided code or test imports."""

    def collect_imported_names(sources: list[str]) -> set[str]:
        return {name for source in sources for node in _parse_statements(source) for name, _ in _iter_imports(node)}

    code_cells = [cell for cell in cells if cell.kind == "code"]
    provided_sources = [regions.replace_solutions_with_stubs(cell.body, ()) for cell in code_cells]
    provided_sources += [_get_full_source(cell) for cell in cells if cell.kind == "test"]
    solution_imports = collect_imported_names([cell.solution_source for cell in code_cells])
    return solution_imports - collect_imported_names(provided_sources) - {"*"}


def _iter_imports(node: ast.stmt) -> Iterator[tuple[str, str]]:
    """Yield each name that `node` imports, with a statement that imports only that name.

    In a `try`, `if` or `with` statement, only the first block is searched.
    """
    if isinstance(node, ast.Try | ast.If | ast.With):
        for child in node.body:
            yield from _iter_imports(child)
    elif isinstance(node, ast.Import):
        for alias in node.names:
            yield (alias.asname or alias.name).partition(".")[0], ast.unparse(ast.Import([alias]))
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, ast.unparse(ast.ImportFrom(node.module, [alias], node.level))


@cache
def _find_global_reads(source: str) -> frozenset[str]:
    try:
        tables = [symtable.symtable(strip_magics(source), "", "exec")]
    except SyntaxError:
        return frozenset()
    global_names = set()
    while tables:
        table = tables.pop()
        global_names |= {
            symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced() and symbol.is_global()
        }
        tables += table.get_children()
    return frozenset(global_names)


def _find_reads_outside_helpers(cell: SourceCell) -> set[str]:
    """Return the global names that `cell` reads outside test helpers, which are provided functions that assert."""
    if cell.is_answer:
        return set(_find_global_reads(cell.solution_source))
    read_names: set[str] = set()
    for node in _parse_statements(cell.body):
        if not (isinstance(node, ast.FunctionDef) and any(isinstance(child, ast.Assert) for child in ast.walk(node))):
            read_names |= _find_global_reads(ast.unparse(node))
    return read_names


def _find_names_assigned_before_use(source: str) -> set[str]:
    read_names: set[str] = set()
    assigned_names: set[str] = set()
    for node in _parse_statements(source):
        bound_names = {name for name, _ in name_analysis.iter_bindings(node)}
        statement_reads = _find_global_reads(ast.unparse(node)) - assigned_names
        is_compound_statement = hasattr(node, "body")
        read_names |= statement_reads - bound_names if is_compound_statement else statement_reads
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            bound_names.discard(node.target.id)
        assigned_names |= bound_names - read_names
    return assigned_names


def _get_full_source(cell: SourceCell) -> str:
    return regions.strip_region_markers(cell.body, "HIDDEN TESTS") if cell.kind == "test" else cell.solution_source


@cache
def _parse_statements(source: str) -> list[ast.stmt]:
    return parse_cell_ast(Cell(source)).body


def _find_deleted_names(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)}


def _is_definition(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom)
