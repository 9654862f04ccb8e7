"""Remove the hidden tests from a suite's modules, with the fixtures, helpers and constants that only they use."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from grader.authoring.project.imports import ImportGraph
from grader.authoring.project.inventory import SuiteTest, find_marked_lines
from grader.authoring.project.layout import ProjectLayout, is_conftest
from grader.errors import ExerciseError
from grader.exercise.definitions import get_line_numbers, iter_functions, parse_module
from grader.submission.name_analysis import iter_bindings

_IMPORTED_PREFIX = "import "  # marks a name that is only imported, which does not keep the import itself in use
# pytest and unittest use these without naming them.
_IMPLICITLY_USED_NAME = re.compile(r"(pytest|__|set_?up|tear_?down|asyncSetUp|asyncTearDown|collect_ignore).*", re.I)


@dataclass
class _Module:
    """A module of the suite, and the lines that are to be removed from it."""

    content: bytes
    removed_lines: set[int]
    unused_names: set[str] = field(default_factory=set)  # of the classes that have a hidden test
    kept_names: set[str] = field(default_factory=set)  # of the visible tests and their classes

    @property
    def tree(self) -> ast.Module:
        return parse_module(self.content)

    def is_removed(self, node: ast.stmt) -> bool:
        return node.lineno in self.removed_lines

    def split_references(self) -> tuple[set[str], set[str]]:
        """Return the names that the removed code refers to, and those that the remaining code does."""
        removed_names, remaining_names = set(self.unused_names), set[str]()
        for node in ast.walk(self.tree):
            names = removed_names if getattr(node, "lineno", 0) in self.removed_lines else remaining_names
            names.update(_list_referenced_names(node))
        return removed_names, remaining_names


def remove_hidden_tests(layout: ProjectLayout, tests: list[SuiteTest]) -> dict[str, bytes]:
    """Return the student's version of each module in the suite."""
    modules = {
        path: _Module(content, find_marked_lines(content, layout.source.format_path(path)))
        for path, content in layout.suite_files.items()
        if path.endswith(".py")
    }
    _remove_test_definitions(layout, modules, tests)
    graph = ImportGraph(layout.suite_files)
    imports_by_path = {path: graph.find_closure([path]) for path in modules}
    while any(module.removed_lines for module in modules.values()) and _remove_unused_code(modules, imports_by_path):
        pass
    return {path: _render_module(module) for path, module in modules.items()}


def _remove_test_definitions(layout: ProjectLayout, modules: Mapping[str, _Module], tests: list[SuiteTest]) -> None:
    """Remove the `def` of each hidden test, unless a visible test shares it through inheritance."""
    functions = [
        ("::".join((path, *names)), module, function)
        for path, module in modules.items()
        for names, function in iter_functions(module.tree)
    ]
    defined_ids = {node_id for node_id, _, _ in functions}
    visible_tests = [test for test in tests if not test.is_hidden]
    visible_ids = {node_id for test in visible_tests for node_id in (test.node_id, test.description.definition_id)}
    hidden_ids = set()
    for test in tests:
        module, names = modules[test.path], test.node_id.split("::")[1:]
        if not test.is_hidden:
            module.kept_names.update(names if test.is_collected or len(names) == 1 else names[-1:])
            continue
        module.unused_names.update(names[:-1])
        hidden_ids |= (node_ids := {test.node_id, test.description.definition_id} & defined_ids)
        if not node_ids and any(other.path == test.path for other in visible_tests):
            raise ExerciseError(
                f"{layout.source.format_path(test.path)}: the hidden test {names[-1]} is generated, so it cannot be "
                "removed from the students' copy. Move it to a file that has only hidden tests."
            )
    for node_id, module, function in functions:
        if node_id in hidden_ids - visible_ids:
            module.removed_lines.update(get_line_numbers(function))


def _remove_unused_code(modules: Mapping[str, _Module], imports_by_path: Mapping[str, set[str]]) -> bool:
    """Remove each definition that only removed code refers to. Return whether there was any."""
    references = {path: module.split_references() for path, module in modules.items()}
    has_changed = False
    for path, module in modules.items():
        user_paths = [
            other for other in modules if path in imports_by_path[other] or is_conftest(path) or is_conftest(other)
        ]
        unused_names = {name for other in user_paths for name in references[other][0]} - module.kept_names
        unused_names -= {
            name if other == path else name.removeprefix(_IMPORTED_PREFIX)
            for other in user_paths
            for name in references[other][1]
        }
        for statement in _iter_removable_statements(module):
            names = _list_defined_names(statement)
            if names and unused_names.issuperset(names) and not any(map(_IMPLICITLY_USED_NAME.fullmatch, names)):
                module.removed_lines.update(get_line_numbers(statement))
                has_changed = True
    return has_changed


def _iter_removable_statements(module: _Module) -> Iterator[ast.stmt]:
    """Yield the remaining statements at the top level and in the classes of hidden tests, except autouse fixtures."""
    classes = [node for node in module.tree.body if isinstance(node, ast.ClassDef) and node.name in module.unused_names]
    for body in (module.tree.body, *(node.body for node in classes)):
        for statement in body:
            decorators = getattr(statement, "decorator_list", ())
            is_autouse = any("autouse" in ast.unparse(decorator) for decorator in decorators)
            shares_line = any(other is not statement and other.lineno in get_line_numbers(statement) for other in body)
            if not (module.is_removed(statement) or is_autouse or shares_line):
                yield statement


def _list_defined_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom):
        return [name for name, _ in iter_bindings(statement)]
    return []


def _list_referenced_names(node: ast.AST) -> Iterable[str]:
    """Return the names that `node` may refer to. A parameter or a string may name a fixture."""
    match node:
        case ast.Name(name, ast.Load()) | ast.Attribute(attr=name) | ast.arg(name) | ast.Constant(str(name)):
            return [name]
        case ast.ImportFrom(names=aliases):
            return [f"{_IMPORTED_PREFIX}{alias.name}" for alias in aliases]
    return []


def _render_module(module: _Module) -> bytes:
    """Return the source of `module` without its removed lines, and the comments and blank lines just above them."""
    lines = dict(enumerate(module.content.splitlines(keepends=True), 1))
    statements = [node for node in ast.walk(module.tree) if isinstance(node, ast.stmt)]
    last_lines = {node.end_lineno for node in statements if not module.is_removed(node)}
    removed_lines = set(module.removed_lines)
    for node in filter(module.is_removed, statements):
        removed_lines.update(_iter_trailing_comment_lines(node, lines))
    for number in sorted(lines, reverse=True):
        is_filler = lines[number].lstrip()[:1] in (b"", b"#") and number not in last_lines
        if is_filler and number + 1 in removed_lines:
            removed_lines.add(number)
    for node in statements:
        body = getattr(node, "body", [])
        if body and not module.is_removed(node) and all(map(module.is_removed, body)):
            lines[body[0].lineno] = lines[body[0].lineno][: body[0].col_offset] + b"pass\n"
            removed_lines.discard(body[0].lineno)
    return b"".join(line for number, line in lines.items() if number not in removed_lines)


def _iter_trailing_comment_lines(node: ast.stmt, lines: Mapping[int, bytes]) -> Iterator[int]:
    """Yield the numbers of the comment lines that end the indented body of `node`, which its position excludes."""
    for number in range(get_line_numbers(node).stop, len(lines) + 1):
        text = lines[number].lstrip()
        if text.startswith(b"#") and lines[number].index(b"#") > node.col_offset:
            yield number
        elif text:
            return
