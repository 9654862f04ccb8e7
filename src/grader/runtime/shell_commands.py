"""Find the magics and shell commands in a statement, and classify the commands by what they might have done."""

import ast
import contextlib
import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

_INSTALLERS = {"pip", "pip3", "conda", "mamba", "micromamba", "uv", "apt", "apt-get"}
_INSPECTORS = {"ls", "dir", "pwd", "cd", "head", "tail", "cat", "echo", "wc", "grep", "which", "date", "du", "df"}
_INSPECTORS |= {"free", "tree", "nvidia-smi", "nvcc", "lscpu", "whoami", "uname", "jupyter", "set"}
_FILE_CREATORS = {"wget", "curl", "gdown", "kaggle", "git", "unzip", "gunzip", "tar", "zip", "cp", "mv", "mkdir"}
_PYTHON_MAGICS = ("time", "timeit", "prun", "capture")  # these run their argument as Python
SHELL_MAGICS = ("bash", "sh", "script", "shell", "cmd")


@dataclass(frozen=True)
class CommandEffects:
    """What a shell script might have done if it had run."""

    creates_files: bool = False
    is_arbitrary: bool = False  # the script may also modify an existing file or print an answer


def classify_shell_script(script: str) -> CommandEffects:
    """Return the effects of `script`, judged by the program at the start of each of its commands."""
    script = re.sub(r"""\\\n|#.*|"[^"\n]*"|'[^'\n]*'|\d?>&\d|[&\d]?> */dev/null""", " ", script)
    script = re.sub(r"(\{sys\.executable\}|python3?) +(-m +(?=pip)|--version|-V)|\bsudo\b", "", script)
    programs = {words[0] for command in re.split(r"[\n;|]|&&", script) if (words := command.split())}
    if ">" in re.sub(r">=", "", script) or programs - _INSTALLERS - _INSPECTORS - _FILE_CREATORS:
        return CommandEffects(creates_files=True, is_arbitrary=True)
    return CommandEffects(creates_files=bool(programs & _FILE_CREATORS))


def find_ipython_calls(statement: ast.AST) -> Iterator[tuple[str, list[str]]]:
    """Yield the method and the arguments of each call into which IPython translated a magic or a `!` line."""
    for node in ast.walk(statement):
        if call := _match_ipython_call(node):
            yield call


def _match_ipython_call(node: ast.AST) -> tuple[str, list[str]] | None:
    match node:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments):
            string_arguments = [
                argument.value
                for argument in arguments
                if isinstance(argument, ast.Constant) and isinstance(argument.value, str)
            ]
            if len(string_arguments) == {"run_cell_magic": 3, "run_line_magic": 2}.get(method, 1):
                return method, string_arguments
    return None


def inline_python_magics(statement: ast.stmt) -> ast.stmt:
    """Return a copy of `statement` for analysis, with each `%time code` and the like replaced by its code."""
    inlined_statement: ast.stmt = _MagicInliner().visit(copy.deepcopy(statement))
    return inlined_statement


class _MagicInliner(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        call = _match_ipython_call(node.value)
        if not call:
            return node
        method, arguments = call
        if method.endswith("_magic") and arguments[0] in _PYTHON_MAGICS:
            with contextlib.suppress(SyntaxError, ValueError):
                body = ast.parse(TransformerManager().transform_cell(arguments[-1])).body
                return ast.copy_location(ast.If(ast.Constant(True), body, []), node)
        return node
