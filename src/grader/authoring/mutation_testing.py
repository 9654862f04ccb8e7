"""Generate mutants of the solution, to find incorrect programs that the checks accept."""

import ast
import copy
import random
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from grader.exercise.loader import Exercise
from grader.exercise.solution_merging import Solution
from grader.exercise.starter_parser import parse_cell_ast
from grader.submission.name_analysis import iter_bindings
from grader.submission.parser import Submission

MAX_MUTANT_COUNT = 500
_OPERATOR_REPLACEMENTS: dict[type[ast.AST], list[type[ast.AST]]] = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.FloorDiv, ast.Mult],
    ast.FloorDiv: [ast.Div],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
}
_METHOD_REPLACEMENTS = {"min": "max", "max": "min", "mean": "sum", "sum": "mean", "any": "all", "all": "any"}


@dataclass(frozen=True)
class Mutant:
    """The solution with one expression changed."""

    line_number: int
    mutated_line: str
    submission: Submission
    # True for a change such as `>` to `>=`, which only data with a value at the boundary can detect.
    moves_boundary: bool
    path: str = "solution.py"  # of the file that `line_number` refers to


def generate_mutants(solution: Solution, exercise: Exercise, max_count: int = MAX_MUTANT_COUNT) -> list[Mutant]:
    """Return mutants of `solution` that each change one name, operator or constant.

    If there are more than `max_count`, return a deterministic sample.
    """
    submission = solution.submission
    trees = {
        cell_index: parse_cell_ast(cell)
        for cell_index, cell in enumerate(submission.cells)
        if not solution.solution_cells[cell_index].is_provided
    }
    statements = [node for cell in submission.cells for node in parse_cell_ast(cell).body]
    function_names = {node.name for node in statements if isinstance(node, ast.FunctionDef)}
    assigned_names = {name for node in statements if isinstance(node, ast.Assign) for name, _ in iter_bindings(node)}
    top_level_statements = [
        node for tree in trees.values() for node in tree.body if not isinstance(node, ast.FunctionDef)
    ]
    variable_names = assigned_names & {
        child.id
        for node in top_level_statements
        for child in ast.walk(node)
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load)
    }
    choice_sets = [set(answer.choices) for answer in exercise.settings.answers.values()]
    mutations = []
    for cell_index, tree in trees.items():
        starter_source = exercise.starter_code_cells[solution.solution_cells[cell_index].starter_cell_index].source
        for statement in (statement for statement in tree.body if ast.unparse(statement) not in starter_source):
            name_pools = [
                list_local_names(statement) if isinstance(statement, ast.FunctionDef) else variable_names,
                function_names,
            ]
            for node in iter_mutable_expressions(statement):
                mutations += [(cell_index, node, fields) for fields in list_mutations(node, name_pools, choice_sets)]
    sampled_indexes = sorted(random.Random(0).sample(range(len(mutations)), min(len(mutations), max_count)))
    return [_apply_mutation(submission, trees[mutations[index][0]], *mutations[index]) for index in sampled_indexes]


def list_local_names(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {parameter.arg for parameter in function.args.args} | {
        name for node in function.body for name, _ in iter_bindings(node)
    }


def iter_mutable_expressions(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.expr):
        yield node
    for child in [node.value] if isinstance(node, ast.FormattedValue) else ast.iter_child_nodes(node):
        yield from iter_mutable_expressions(child)


def list_mutations(node: ast.expr, name_pools: list[set[str]], choice_sets: list[set[str]]) -> list[dict[str, object]]:
    """Return the possible mutations of `node`, each as a dictionary of the AST fields to replace."""
    match node:
        case ast.Name(name, ast.Load()):
            return [{"id": replacement} for pool in name_pools if name in pool for replacement in sorted(pool - {name})]
        case ast.BinOp(op=operator) | ast.BoolOp(op=operator):
            return [{"op": replacement()} for replacement in _OPERATOR_REPLACEMENTS.get(type(operator), ())]
        case ast.Compare(ops=[comparison]):
            return [{"ops": [replacement()]} for replacement in _OPERATOR_REPLACEMENTS.get(type(comparison), ())]
        case ast.Attribute(attr=method) if method in _METHOD_REPLACEMENTS:
            return [{"attr": _METHOD_REPLACEMENTS[method]}]
        case ast.Constant(bool(boolean)):
            return [{"value": not boolean}]
        case ast.Constant(int(number) | float(number)):
            return [{"value": number + 1}, {"value": number - 1}]
        case ast.Constant(str(text)):
            replacements = {replacement for choices in choice_sets if text in choices for replacement in choices}
            return [{"value": replacement} for replacement in sorted(replacements - {text})]
    return []


def _apply_mutation(
    submission: Submission, tree: ast.Module, cell_index: int, node: ast.expr, fields: dict[str, object]
) -> Mutant:
    mutated_node = copy.copy(node)
    vars(mutated_node).update(fields)
    mutated_source = ast.unparse(copy.deepcopy(tree, {id(node): mutated_node}))  # the memo swaps that one node
    line_pairs = zip(ast.unparse(tree).split("\n"), mutated_source.split("\n"), strict=True)
    mutated_line = next((new for old, new in line_pairs if old != new), "")
    cell = submission.cells[cell_index]
    cells = [*submission.cells[:cell_index], replace(cell, source=mutated_source), *submission.cells[cell_index + 1 :]]
    moves_boundary = _is_boundary_mutation(tree, node, mutated_node)
    return Mutant(
        cell.first_line + node.lineno - 1, mutated_line.strip(), replace(submission, cells=cells), moves_boundary
    )


def _is_boundary_mutation(tree: ast.Module, node: ast.expr, mutated_node: ast.expr) -> bool:
    """Return whether `mutated_node` changes an inequality's strictness, or a constant operand of a comparison."""
    if isinstance(node, ast.Compare) and isinstance(mutated_node, ast.Compare):
        return {type(node.ops[0]), type(mutated_node.ops[0])} in ({ast.Lt, ast.LtE}, {ast.Gt, ast.GtE})
    comparisons = (child for child in ast.walk(tree) if isinstance(child, ast.Compare))
    return isinstance(node, ast.Constant) and any(
        node in (comparison.left, *comparison.comparators) for comparison in comparisons
    )
