"""Find, by static analysis, which overridden variables a student's own code for a question reads."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable

from grader.runtime import checkpoint_locator
from grader.runtime.cell_parser import Statement
from grader.runtime.execution_context import ExecutionContext
from grader.runtime.protocol import DataFlow, DataFlowQuery, Position, TraceDataFlow
from grader.submission import name_analysis

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_OUTPUT_FUNCTIONS = ("print", "display")


def trace_data_flow(context: ExecutionContext, request: TraceDataFlow) -> DataFlow:
    """Answer each of `request.queries` for the submission in `context`."""
    statements = list(checkpoint_locator.parse_statements(context, request.skip_list))
    starter_lines = set(request.starter_lines)
    return DataFlow([_find_overrides_read(statements, query, starter_lines) for query in request.queries])


def _find_overrides_read(
    statements: list[tuple[Position, Statement]], query: DataFlowQuery, starter_lines: set[str]
) -> list[str]:
    graph, pending_overrides = _DependencyGraph(), sorted(query.overrides)
    for position, statement in statements:
        if position >= query.stop_position:
            break
        while pending_overrides and pending_overrides[0][0] <= position:
            graph.add_override(pending_overrides.pop(0)[1])
        graph.add_statement(statement.node, _is_written_by_student(statement, starter_lines))
    for position, name in pending_overrides:
        if position <= query.stop_position:
            graph.add_override(name)
    answer_names = {name.lower() for name in query.answer_names}
    answers = [name for name in graph.student_variables if name.lower() in answer_names]
    if answer_names and not answers:
        return []
    overrides_read = graph.get_sources_via_student(answers or query.checked_names)
    if answers and query.is_called:  # the check passes its other names to the student's function or object
        overrides_read |= graph.get_sources(query.checked_names)
    return [name for name in dict.fromkeys(name for _, name in query.overrides) if name in overrides_read]


def _is_written_by_student(statement: Statement, starter_lines: Collection[str]) -> bool:
    lines = (line.strip() for line in statement.source.split("\n"))
    has_new_line = any(line and not line.startswith("#") and line not in starter_lines for line in lines)
    return has_new_line and not name_analysis.is_stub(statement.node)


class _DependencyGraph:
    """Maps each variable to its sources: the overridden variables that its value may depend on."""

    def __init__(self) -> None:
        self.student_variables: set[str] = set()
        self._sources: defaultdict[str, set[str]] = defaultdict(set)
        # The sources that reach each variable through at least one statement written by the student.
        self._sources_via_student: defaultdict[str, set[str]] = defaultdict(set)
        self._deferred_reads: defaultdict[str, set[str]] = defaultdict(set)  # names a function reads when called
        self._imported_names: set[str] = set()

    def add_override(self, name: str) -> None:
        self._sources[name], self._sources_via_student[name] = {name}, set()
        self.student_variables.discard(name)

    def add_statement(self, node: ast.stmt, is_written_by_student: bool) -> None:
        read_names = name_analysis.find_read_names(node)
        sources = self.get_sources(read_names)
        sources_via_student = sources if is_written_by_student else self.get_sources_via_student(read_names)
        if isinstance(node, ast.Import | ast.ImportFrom):
            self._imported_names |= name_analysis.find_modified_names(node)
        if not isinstance(node, ast.For | ast.While | ast.If | ast.Try):  # these may keep the earlier value
            for name in name_analysis.find_overwritten_names(node):
                self._sources[name], self._sources_via_student[name] = set(), set()
                self._deferred_reads[name] = set()
        defines_function = any(isinstance(child, _DEFINITIONS) for child in ast.walk(node))
        for name in name_analysis.find_modified_names(node) | (_find_mutable_operands(node) - self._imported_names):
            self._sources[name] |= sources
            self._sources_via_student[name] |= sources_via_student
            if defines_function:
                self._deferred_reads[name] |= read_names
            if is_written_by_student:
                self.student_variables.add(name)

    def get_sources(self, variables: Iterable[str]) -> set[str]:
        return {source for name in self._expand_calls(variables) for source in self._sources[name]}

    def get_sources_via_student(self, variables: Iterable[str]) -> set[str]:
        sources = set()
        for name in self._expand_calls(variables):
            sources |= self._sources_via_student[name]
            if name in self.student_variables:
                sources |= self.get_sources(self._deferred_reads[name])
        return sources

    def _expand_calls(self, variables: Iterable[str]) -> set[str]:
        """Return `variables` with every global that the functions among them read, directly or not."""
        visited_names, pending_names = set[str](), set(variables)
        while pending_names:
            visited_names |= pending_names
            read_names = {read_name for name in pending_names for read_name in self._deferred_reads[name]}
            pending_names = read_names - visited_names
        return visited_names


def _find_mutable_operands(node: ast.stmt) -> set[str]:
    """Return the variables that `node` may mutate: a method's receiver, and the arguments of a call for its effect."""
    operands: list[ast.expr] = []
    for child in () if isinstance(node, _DEFINITIONS) else ast.walk(node):
        if isinstance(child, ast.Call) and isinstance(child.func, ast.Attribute):
            operands.append(child.func.value)
        elif isinstance(child, ast.Expr) and isinstance(call := child.value, ast.Call):
            operands += [] if ast.unparse(call.func) in _OUTPUT_FUNCTIONS else call.args
    return {operand.id for operand in operands if isinstance(operand, ast.Name)}
