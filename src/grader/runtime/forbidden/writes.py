"""Find the variables that an executed statement has changed.

A wrong guess here blames an answer for its own cross-check, so only visible changes count. `access_analysis` errs the
other way, and takes any argument of a call for changed.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

import numpy

from grader.submission import name_analysis

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def find_written_names(node: ast.stmt, definitions: Mapping[str, ast.stmt], namespace: dict[str, Any]) -> set[str]:
    """Return the variables that `node` has just bound or mutated in `namespace`, including through an alias.

    `definitions` holds the student's top-level functions by name.
    """
    bound_names = {name for name, _ in name_analysis.iter_bindings(node)}
    if isinstance(node, _DEFINITIONS):
        return bound_names
    mutated_names = set(_iter_mutated_names(node))
    for call in ast.walk(node):
        match call:
            case ast.Call(ast.Name(name)) if isinstance(definition := definitions.get(name), ast.FunctionDef):
                mutated_names |= _find_names_changed_by_call(call, definition)
    mutated_values = [namespace[name] for name in mutated_names if name in namespace]
    variables = list(namespace.items())  # a student's thread may still be changing `namespace`
    aliases = {name for value in mutated_values for name, other in variables if _contains_object(other, value)}
    return bound_names | mutated_names | aliases


def _iter_mutated_names(root: ast.stmt) -> Iterator[str]:
    """Yield the names whose objects `root` changes in place, as in `x[0] = 1`, `x += 1` or `np.add(a, b, out=x)`."""
    for node in ast.walk(root):
        match node:
            case ast.AugAssign(ast.Name(name)) | ast.keyword("out", ast.Name(name)):
                yield name
            case ast.stmt() if not hasattr(node, "body"):
                yield from name_analysis.find_modified_names(node) - dict(name_analysis.iter_bindings(node)).keys()


def _find_names_changed_by_call(call: ast.Call, definition: ast.FunctionDef) -> set[str]:
    """Return the globals that `definition` changes, and the arguments of `call` that it mutates in place."""
    bound_names = {name for node in definition.body for name, _ in name_analysis.iter_bindings(node)}
    mutated_names = {name for node in definition.body for name in _iter_mutated_names(node)}
    parameters = [parameter.arg for parameter in (*definition.args.posonlyargs, *definition.args.args)]
    if not parameters:  # answers are also looked for among the variables of a function such as main()
        return bound_names | mutated_names
    global_names = {name for node in ast.walk(definition) if isinstance(node, ast.Global) for name in node.names}
    # A parameter that is reassigned, as in `xs = list(xs)`, no longer refers to the argument.
    assignments = [node for node in ast.walk(definition) if isinstance(node, ast.Assign)]
    copied_names = {name for node in assignments for name, _ in name_analysis.iter_bindings(node)}
    mutated_arguments = {
        argument.id
        for parameter, argument in zip(parameters, call.args, strict=False)
        if parameter in mutated_names - copied_names and isinstance(argument, ast.Name)
    }
    return (mutated_names - bound_names - set(parameters)) | (bound_names & global_names) | mutated_arguments


def _contains_object(container: object, value: object) -> bool:
    """Return whether mutating the array or collection `value` also changes `container`."""
    if isinstance(container, numpy.ndarray) and isinstance(value, numpy.ndarray):
        return bool(numpy.may_share_memory(container, value))
    if not isinstance(value, list | dict | set | numpy.ndarray):
        return False
    return container is value or (type(container) is list and any(item is value for item in container))
