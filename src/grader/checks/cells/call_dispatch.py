"""Compile a test cell so that calls which act on the student's process run there, and all others in the judge."""

import ast
import builtins
import contextlib
import importlib
import operator
import sys
import unittest
from collections import ChainMap
from collections.abc import Callable
from functools import partial
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from grader.checks.cells import file_access, tainting
from grader.checks.cells.main_module import run_unittest_main
from grader.checks.fixtures.context import CaseContext, Comparison, get_current_case
from grader.checks.fixtures.reference import Expected
from grader.checks.proxy.failures import Mismatch
from grader.checks.rewriting import builtin_overrides, comparisons, transformer
from grader.runtime.testing.assertion_tracking import RECORDER_NAME
from grader.values.type_checks import Proxy, is_number

# The functions that run in the student's process, by module. An empty list means every function of the module.
_REMOTE_FUNCTIONS = {
    "numpy.random": [],
    "random": [],
    "inspect": ["getsource", "getsourcelines", "getdoc"],
    "pickle": ["load", "loads", "dumps"],
    "torch": ["manual_seed"],
    "unittest.mock": ["patch"],
}


def compile_cell_tree(tree: ast.Module) -> CodeType:
    """Rewrite `tree` in place for use in a test cell, and compile it. The code needs `CELL_GLOBALS` to run."""
    tree = transformer.rewrite_tree(tree)
    _rewrite_attributes(tree)
    tainting.instrument_expressions(tree)
    code = compile(ast.fix_missing_locations(tree), "<test cell>", "exec", dont_inherit=True, optimize=0)
    tainting.register_literals(code)
    return code


def _rewrite_attributes(tree: ast.Module) -> None:
    # Collect the pairs first, since the loop replaces `node.value`.
    for node, owner in [(node, node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)]:
        if not isinstance(node.ctx, ast.Load):
            node.value = transformer.wrap_in_helper_call("resolve_assignment_target", node.value)
            continue
        if isinstance(owner, ast.Attribute):
            owner.value = transformer.wrap_in_helper_call("ensure_submodule", owner.value, ast.Constant(owner.attr))
        if node.attr == "modules":
            node.value = transformer.wrap_in_helper_call("replace_main_module", node.value)


def resolve_assignment_target(owner: Any) -> Any:
    """Return the child's version of `owner` if it is a module, so that patches never reach the next submission."""
    case = get_current_case()
    if case and isinstance(owner, ModuleType) and owner is not sys:
        return case.student_client.import_module(owner.__name__)
    return owner


def ensure_submodule(owner: Any, name: str) -> Any:
    """Import the submodule `name` of `owner` if it is missing, and return `owner`.

    In Jupyter, a submodule such as `matplotlib.patches` is often available only because another import loaded it.
    """
    if type(owner) is ModuleType and not hasattr(owner, name):
        with contextlib.suppress(ImportError):
            importlib.import_module(f"{owner.__name__}.{name}")
    return owner


class _ModuleTable(ChainMap[str, ModuleType]):
    """`modules`, with `main_module` under `__main__`. Assignment and deletion reach `modules`."""

    def __init__(self, modules: dict[str, ModuleType], main_module: ModuleType) -> None:
        super().__init__(modules)
        self._main_module = main_module

    def copy(self) -> Any:
        return dict(self)

    def __getitem__(self, name: str) -> ModuleType:
        return self._main_module if name == "__main__" else super().__getitem__(name)


def replace_main_module(owner: Any) -> Any:
    """Make `sys.modules[__name__]` the test cell's module. `owner` is the object whose `modules` is being read."""
    case = get_current_case()
    if owner is not sys or not case:
        return owner
    return SimpleNamespace(modules=_ModuleTable(sys.modules, case.get_main_module()))


def resolve_callee(function: Any) -> Any:
    """Return the function to call in place of `function`, which may forward the call to the student's process."""
    case = get_current_case()
    if not case or isinstance(function, Proxy):
        return function
    if function is unittest.main:
        return partial(run_unittest_main, case.get_main_module())
    if location := _find_function_location(function, file_access.PATH_FUNCTIONS):
        return file_access.wrap_path_function(case, function, *location)
    if location := _find_function_location(function, _REMOTE_FUNCTIONS):
        return _wrap_remote_function(case, function, *location)
    return builtin_overrides.resolve_callee(function)


def _find_function_location(function: Any, names_by_module: dict[str, list[str]]) -> tuple[str, str] | None:
    """Return the module name and function name under which `names_by_module` lists `function`, or None."""
    name = getattr(function, "__name__", "")
    for module_name, names in names_by_module.items():
        is_listed = name in names if names else not isinstance(function, type) and name != "default_rng"
        if is_listed and getattr(sys.modules.get(module_name), name, None) is function:
            return module_name, name
    return None


def _wrap_remote_function(
    case: CaseContext, function: Callable[..., Any], module_name: str, name: str
) -> Callable[..., Any]:
    """Wrap `function` to call `module_name`.`name` in the child. Seeding applies to the judge as well."""

    def dispatch_call(*arguments: Any, **keywords: Any) -> Any:
        first_argument = arguments[0] if arguments else None
        if name == "patch" and first_argument == "sys.stdout":  # the child's output is forwarded to this stdout
            return function(*arguments, **keywords)
        is_file_load = name == "load" and hasattr(first_argument, "fileno")
        if is_file_load and file_access.is_author_file(case, getattr(first_argument, "name", None)):
            with case.allow_author_file_access():
                return function(*arguments, **keywords)
        if (module_name, name) == ("torch", "manual_seed"):
            # `torch.manual_seed` would also seed the GPUs, and the judge may be running in a student's kernel.
            sys.modules["torch"].default_generator.manual_seed(int(arguments[0] if arguments else keywords["seed"]))
        elif name == "seed":
            function(*arguments, **keywords)
        return getattr(case.student_client.import_module(module_name), name)(*arguments, **keywords)

    return dispatch_call


def evaluate_asserted_comparison(operation: str, left: Any, right: Any, sources: tuple[str, str]) -> bool:
    """Evaluate an asserted comparison as Jupyter would, except that two numbers may differ by rounding error."""
    case = get_current_case()
    if isinstance(left, Expected) or isinstance(right, Expected):
        is_true = comparisons.evaluate_asserted_comparison(operation, left, right, sources)
        actual_source, expected_source = sources[::-1] if isinstance(left, Expected) else sources
        is_same_expression = actual_source == expected_source.replace("reference.", "")
        if case and isinstance(case.failed_comparison, Mismatch) and not is_same_expression:
            case.failed_comparison.subject = actual_source
        return is_true
    if operation == "Eq" and is_number(left) and is_number(right):
        return comparisons.evaluate_asserted_comparison(operation, left, right, sources)
    is_true = bool(comparisons.compare_operands(operation, left, right))
    if case:
        case.failed_comparison = None if is_true else Comparison(sources, (left, right))
    return is_true


def isinstance_(value: Any, classes: Any) -> bool:
    """Evaluate `isinstance` as Jupyter would, unless an operand is a proxy."""
    class_tuple = classes if type(classes) is tuple else (classes,)
    if any(isinstance(operand, Proxy) for operand in (value, *class_tuple)):
        return builtin_overrides.isinstance_(value, classes)
    return builtins.isinstance(value, classes)


def eval_(source: Any, *scopes: Any) -> Any:
    """Evaluate `source` in the child, dropping any scope that is a `Namespace`, which cannot be serialized."""
    return builtin_overrides.eval_(source, *(scope for scope in scopes if type(scope) is dict))


def _record_assertion(key: str) -> None:
    if case := get_current_case():
        case.assertion_keys.add(key)


def _display_value(value: object) -> None:
    if value is not None:
        print(repr(value))


# Rewritten code calls these by `__name__`. They take precedence over `transformer.DEFAULT_HELPERS`.
_CELL_HELPERS: dict[str, Any] = {
    function.__name__: function
    for function in (
        resolve_assignment_target,
        ensure_submodule,
        replace_main_module,
        resolve_callee,
        evaluate_asserted_comparison,
        isinstance_,
        eval_,
        tainting.record_use,
        tainting.begin_expression,
        tainting.end_expression,
        operator.iadd,
        operator.itruediv,
    )
}
CELL_GLOBALS: dict[str, Any] = {
    transformer.HELPERS_NAME: SimpleNamespace(**(transformer.DEFAULT_HELPERS | _CELL_HELPERS)),
    RECORDER_NAME: _record_assertion,
    "_grader_show": _display_value,
}
