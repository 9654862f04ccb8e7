"""Provide `__main__` to a test cell. The real module of that name is the judge's entry point, and has no tests."""

import sys
import unittest
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from grader.checks.proxy.failures import make_exercise_error


class MainModule(ModuleType):
    """A view of a test cell's `namespace`. `dir()` lists only `local_names`, which need no request to the student."""

    def __init__(self, namespace: Mapping[str, Any], local_names: list[str]) -> None:
        super().__init__("__main__")
        self.__namespace, self.__local_names = namespace, local_names

    def __getattr__(self, name: str) -> Any:
        is_hook = name.startswith("__") or name == "load_tests"  # the student must not choose which tests run
        if name not in (self.__local_names if is_hook else self.__namespace):
            raise AttributeError(f"module '__main__' has no attribute {name!r}")
        return self.__namespace[name]

    def __dir__(self) -> list[str]:
        return self.__local_names


def run_unittest_main(main_module: ModuleType, module: Any = "__main__", *arguments: Any, **keywords: Any) -> Any:
    """Call `unittest.main` on `main_module`, and raise the first failure instead of printing it."""
    if module in ("__main__", sys.modules["__main__"]):
        module = main_module
    keywords |= {"argv": keywords.get("argv") or ["test cell"], "testRunner": _RaisingRunner(), "exit": False}
    return unittest.main(module, *arguments, **keywords)


class _RaisingRunner:
    """A unittest runner that re-raises the first exception of the suite."""

    def run(self, suite: unittest.TestSuite) -> unittest.TestResult:
        if not suite.countTestCases():
            raise make_exercise_error("unittest.main() found no tests. Define the TestCase class in the same test cell")
        result = _ExceptionCollector()
        suite.run(result)
        if result.exceptions:
            raise result.exceptions[0]
        return result


class _ExceptionCollector(unittest.TestResult):
    """A test result that keeps exception objects, which may be `CheckFailure`s, instead of formatted tracebacks."""

    def __init__(self) -> None:
        super().__init__()
        self.exceptions: list[BaseException] = []

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.exceptions.append(err[1])
        self.stop()

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addError(test, err)
