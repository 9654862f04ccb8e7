"""Estimate from its syntax tree which names a statement reads, and which it may set or change in place."""

import ast
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from grader.submission import name_analysis

# Functions of these libraries display or log their arguments, and never mutate them.
DISPLAY_LIBRARIES = {"plotly", "altair", "bokeh", "holoviews", "hvplot", "folium", "plotnine", "missingno", "graphviz"}
DISPLAY_LIBRARIES |= {"yellowbrick", "scikitplot", "wordcloud", "wandb", "mlflow", "tensorboard", "tensorboardX"}
DISPLAY_LIBRARIES |= {"matplotlib", "seaborn", "ipywidgets", "torchsummary", "torchinfo", "icecream", "loguru"}
_OUTPUT_FUNCTIONS = {"print", "display", "displayHTML", "get_ipython"}
_DISPLAY_FUNCTION_PATTERN = re.compile(r"(plot|show|draw|display|print|pprint|visuali[sz]e|log|summary)(_|$)")
_IMMUTABLE_TYPES = (int, float, complex, str, bytes, tuple, range, type, ModuleType, type(None))
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class AccessAnalyzer:
    """Follows calls into the student's own top-level functions and classes, which `definitions` holds by name."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self.definitions: dict[str, ast.stmt] = {}
        self.display_names = set(_OUTPUT_FUNCTIONS)  # calling one of these, or an attribute of it, changes no argument

    def get_reads(self, node: ast.AST) -> set[str]:
        """Return the global names that `node` reads, directly or through the definitions that it uses."""
        reads = _get_global_reads(node)
        pending_names = list(reads & self.definitions.keys())
        while pending_names:
            new_reads = _get_global_reads(self.definitions[pending_names.pop()]) - reads
            reads |= new_reads
            pending_names += new_reads & self.definitions.keys()
        return reads

    def get_writes(self, node: ast.stmt) -> set[str]:
        """Return the names that running `node` may set or change."""
        writes = name_analysis.find_modified_names(node)
        if isinstance(node, _DEFINITIONS):
            return writes
        writes.update(self._find_mutated_objects(node))
        for name in self.get_reads(node) & self.definitions.keys():
            writes.update(self._find_side_effects(self.definitions[name]))
        return writes

    def _find_mutated_objects(self, node: ast.AST) -> Iterator[str]:
        """Yield the receiver and arguments of each call whose result is discarded, and so is made for its effect."""
        for child in ast.walk(node):
            if isinstance(child, ast.Expr) and isinstance(call := child.value, ast.Call):
                if self._is_display_function(call.func):
                    continue
                for operand in (call.func, *call.args, *(keyword.value for keyword in call.keywords)):
                    name = _get_root_name(operand)
                    is_mutable = not isinstance(self._namespace.get(name), _IMMUTABLE_TYPES)
                    if is_mutable and name not in self.definitions and not isinstance(operand, ast.Call):
                        yield name

    def _is_display_function(self, function: ast.expr) -> bool:
        function_name = getattr(function, "attr", None) or getattr(function, "id", "")
        if _get_root_name(function) in self.display_names or _DISPLAY_FUNCTION_PATTERN.match(function_name):
            return True
        root = self._namespace.get(_get_root_name(function))
        module_name = root.__name__ if isinstance(root, ModuleType) else type(root).__module__
        return str(module_name).partition(".")[0] in (*DISPLAY_LIBRARIES, "marimo")

    def _find_side_effects(self, definition: ast.stmt) -> Iterator[str]:
        local_names = _get_local_names(definition)
        # Answers are also looked for among the variables of a function without parameters, such as main().
        is_main = isinstance(definition, ast.FunctionDef) and not ast.unparse(definition.args)
        for statement in getattr(definition, "body", ()):
            changed_names = name_analysis.find_modified_names(statement).union(self._find_mutated_objects(statement))
            yield from changed_names if is_main else changed_names - local_names


def _get_local_names(definition: ast.AST) -> set[str]:
    nodes = list(ast.walk(definition))
    assigned_names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
    global_names = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return (assigned_names | parameters) - global_names


def _get_global_reads(node: ast.AST) -> set[str]:
    read_names = name_analysis.find_read_names(node)
    return read_names - _get_local_names(node) if isinstance(node, _DEFINITIONS) else read_names


def _get_root_name(node: ast.expr) -> str:
    """Return `a` for `a.b[0].c()`, or an empty string if the expression starts with no name."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
