"""Generate mutants of the lines that a solution adds to its modules."""

import ast
import copy
import random
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from grader.authoring.mutation_testing import (
    MAX_MUTANT_COUNT,
    Mutant,
    generate_mutants,
    iter_mutable_expressions,
    list_local_names,
    list_mutations,
)
from grader.exercise.definitions import iter_functions, parse_module
from grader.exercise.loader import Exercise
from grader.exercise.solution_merging import Solution
from grader.submission.parser import Submission

_BUDGET_SECONDS = 120
_MIN_MUTANT_COUNT = 10


class _Mutation(NamedTuple):
    path: str
    node: ast.expr
    fields: dict[str, object]  # the AST fields to replace


def generate_all_mutants(solution: Solution, exercise: Exercise, max_count: int = MAX_MUTANT_COUNT) -> list[Mutant]:
    """Return up to `max_count` mutants of `solution`: of its cells, and then of the modules of a project."""
    mutants = generate_mutants(solution, exercise, max_count)
    stubs = {path: exercise.datasets[0].files[path] for path in exercise.settings.modules}
    module_count = max_count - len(mutants)
    if profile := exercise.reference.profile:  # each mutant may run the whole suite
        module_count = min(module_count, max(_MIN_MUTANT_COUNT, int(_BUDGET_SECONDS / profile.seconds)))
    return mutants + _generate_module_mutants(solution.submission, stubs, module_count)


def _generate_module_mutants(solution: Submission, stubs: Mapping[str, bytes], max_count: int) -> list[Mutant]:
    mutations = [
        mutation
        for path, stub in stubs.items()
        for mutation in _iter_mutations(path, solution.helper_files.get(path, b""), stub)
    ]
    sampled_indexes = sorted(random.Random(0).sample(range(len(mutations)), min(len(mutations), max_count)))
    return [_apply_mutation(solution, mutations[index]) for index in sampled_indexes]


def _iter_mutations(path: str, content: bytes, stub: bytes) -> Iterator[_Mutation]:
    """Yield the mutations of the statements in functions, and of top-level assignments, that `stub` lacks."""
    tree, lines, stub_lines = parse_module(content), content.splitlines(), stub.splitlines()
    provided_lines = {
        names: set(stub_lines[function.lineno - 1 : function.end_lineno])
        for names, function in iter_functions(parse_module(stub))
    }
    scopes: list[tuple[list[ast.stmt], set[str], set[bytes]]] = [
        (function.body, list_local_names(function) - {"self", "cls"}, provided_lines.get(names, set()))
        for names, function in iter_functions(tree)
    ]
    scopes.append(([node for node in tree.body if isinstance(node, ast.Assign)], set(), set(stub_lines)))
    for statements, local_names, excluded_lines in scopes:
        for node in (node for statement in statements for node in iter_mutable_expressions(statement)):
            if lines[node.lineno - 1] not in excluded_lines:
                yield from (_Mutation(path, node, fields) for fields in list_mutations(node, [local_names], []))


def _apply_mutation(solution: Submission, mutation: _Mutation) -> Mutant:
    """Replace the node's text, and leave every other line as it is, since `forbid` exempts provided lines by text."""
    node, mutated_node = mutation.node, copy.copy(mutation.node)
    vars(mutated_node).update(mutation.fields)
    text = ast.unparse(mutated_node)
    if not isinstance(node, ast.Name | ast.Attribute) and not text.replace(".", "").isalnum():
        text = f"({text})"
    lines = solution.helper_files[mutation.path].splitlines(keepends=True)
    last_line = node.end_lineno or node.lineno
    mutated_line = (
        lines[node.lineno - 1][: node.col_offset] + text.encode() + lines[last_line - 1][node.end_col_offset :]
    )
    lines[node.lineno - 1 : last_line] = [mutated_line]
    submission = replace(solution, helper_files=solution.helper_files | {mutation.path: b"".join(lines)})
    description = mutated_line.decode(errors="replace").strip()
    return Mutant(node.lineno, description, submission, moves_boundary=False, path=mutation.path)
