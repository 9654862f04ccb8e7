"""Provide a stub of `nose.tools`, which older notebooks import and which no longer runs on current Python."""

import re
from types import ModuleType


def build_nose_modules() -> dict[str, ModuleType]:
    """Return the modules `nose` and `nose.tools` by name. The latter has unittest's assertions in snake case."""
    import unittest

    test_case = unittest.TestCase()
    nose, tools = ModuleType("nose"), ModuleType("nose.tools")
    for name in dir(test_case):
        if re.fullmatch(r"assert[A-Z]\w*", name):
            snake_case_name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
            setattr(tools, snake_case_name, getattr(test_case, name))
    vars(tools).update(ok_=test_case.assertTrue, eq_=test_case.assertEqual, assert_equals=test_case.assertEqual)
    vars(tools).update(assert_almost_equals=test_case.assertAlmostEqual, assert_not_equals=test_case.assertNotEqual)
    vars(nose).update(tools=tools, __path__=[])
    return {"nose": nose, "nose.tools": tools}
