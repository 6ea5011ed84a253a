"""Runs a program in Monty, and tells Monty's own gaps from the program's faults."""

import ast
import builtins
import math
import re
import sys
from contextlib import suppress
from importlib import import_module

from pydantic_monty import Monty, MontyError, MontyRuntimeError, ResourceLimits

from tools.sandbox.portable import UnsupportedError

# Monty passes over the other special methods in silence, and so would give wrong results.
HONOURED_METHODS = {"__init__", "__repr__", "__str__", "__eq__", "__hash__", "__post_init__", "__enter__", "__exit__"}
GAP = re.compile(r"\bmonty\b|not yet support|not supported in this environment|suspension", re.IGNORECASE)
MISSING_ATTRIBUTE = re.compile(r"(module |type object )?'([\w.]+)' (?:object )?has no attribute '(\w+)'")


def run_in_monty(source: str, tree: ast.AST, name: str, memory_mb: int) -> int:
    _refuse_known_gaps(tree)
    limits = ResourceLimits(max_memory=memory_mb << 20, max_suspensions=100_000)
    try:
        with (
            Monty() as pool,
            pool.checkout(script_name=name, limits=limits, os_policy={"sleep_system_max": math.inf}) as session,
        ):
            # A closing expression would be sent back as a value.
            session.feed_run(f"{source}\nNone", print_callback=_show)
    except MontyRuntimeError as failure:
        error = failure.exception()
        if isinstance(error, MemoryError):
            raise error from None
        if _is_gap(error, tree):
            raise UnsupportedError(error) from None
        print(failure.display(), file=sys.stderr)
        return 1
    except (MontyError, OSError) as failure:
        raise UnsupportedError(failure) from None
    return 0


def _show(stream: str, text: str) -> None:
    (sys.stderr if stream == "stderr" else sys.stdout).write(text)


def _refuse_known_gaps(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        match node:
            # The program might catch the error and carry on as if the file were missing.
            case ast.Call(func=ast.Name(id="open")):
                raise UnsupportedError("it has no files")
            case ast.FunctionDef(name=name) if re.fullmatch(r"__\w+__", name) and name not in HONOURED_METHODS:
                raise UnsupportedError(f"it has no {name} methods")


def _is_gap(error: BaseException, tree: ast.AST) -> bool:
    if isinstance(error, AssertionError | ArithmeticError):
        return False
    if GAP.search(str(error)) or isinstance(error, ImportError | PermissionError):
        return True
    if isinstance(error, NameError):
        return any(hasattr(builtins, name) for name in re.findall(r"'(\w+)'", str(error)))
    if isinstance(error, AttributeError) and (missing := MISSING_ATTRIBUTE.match(str(error))):
        return _python_has(missing[1], missing[2], missing[3], tree)
    # Built-in functions lack some of their keyword arguments.
    lacking = isinstance(error, TypeError) and re.match(r"([\w.]+)\(\) .*keyword argument", str(error))
    return bool(lacking and lacking[1] not in {*_defined(tree), "__init__"})


def _python_has(kind: str | None, owner: str, attribute: str, tree: ast.AST) -> bool:
    if kind == "module " and owner in sys.stdlib_module_names:
        with suppress(ImportError):
            return hasattr(import_module(owner), attribute)
    if owner in _defined(tree) or owner == "NoneType":
        return attribute.startswith("__")
    return not hasattr(builtins, owner) or hasattr(getattr(builtins, owner), attribute)


def _defined(tree: ast.AST) -> set[str]:
    return {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef | ast.FunctionDef)}
