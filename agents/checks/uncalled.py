"""Tests that a program defines and never runs would pass whatever they assert."""

import ast
from collections.abc import Iterator


def calls_for_tests(tree: ast.Module) -> Iterator[str]:
    """The lines to add to the program."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    calls = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call) and _is_dotted(node.func)}
    if "pytest.main" in calls:
        return
    has_cases = False
    for node in tree.body:
        if not isinstance(node, ast.ClassDef):
            yield from (_call(test, "") for test in _tests([node], parameters=0) if test.name not in used)
        elif any(_is_dotted(base) and ast.unparse(base).endswith("TestCase") for base in node.bases):
            has_cases = True
        elif _is_plain_test_class(node) and node.name not in used:
            yield from (_call(test, f"{node.name}().") for test in _tests(node.body, parameters=1))
    if has_cases and not any(call == "unittest.main" or call.endswith("TextTestRunner") for call in calls):
        yield "import unittest"
        yield 'unittest.main(argv=["tests"])'


def _tests(body: list[ast.stmt], parameters: int) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    """Those with fixtures or decorators need their framework."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.partition("_")[0] == "test":
            taken = sum(isinstance(part, ast.arg) for part in ast.walk(node.args))
            if taken == parameters and not node.decorator_list:
                yield node


def _is_plain_test_class(node: ast.ClassDef) -> bool:
    needs_setting_up = any(getattr(member, "name", "").startswith(("setup", "__init__")) for member in node.body)
    is_decorated = any(getattr(part, "decorator_list", None) for part in [node, *node.body])
    return node.name.startswith("Test") and not (node.bases or needs_setting_up or is_decorated)


def _is_dotted(node: ast.expr) -> bool:
    return isinstance(node.value if isinstance(node, ast.Attribute) else node, ast.Name)


def _call(test: ast.FunctionDef | ast.AsyncFunctionDef, owner: str) -> str:
    call = f"{owner}{test.name}()"
    return f"import asyncio; asyncio.run({call})" if isinstance(test, ast.AsyncFunctionDef) else call
