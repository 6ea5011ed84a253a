"""Runs a whitelisted program in Python itself. Should the whitelist miss something, little is within its reach."""

import ast
import builtins
import re
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from tools.sandbox.portable import UnsupportedError, imported_packages
from tools.sandbox.portable.vocabulary import BUILTINS, MODULES
from tools.sandbox.portable.whitelist import NAME, NUMBER, vet

# SymPy itself parses the names of its units, and the arithmetic that nsimplify finds.
OWN_TEXT = re.compile(rf"{NAME}|(?>{NUMBER}|[-+*/() ]|sqrt|exp|log)+")


def run_vetted(tree: ast.Module, name: str) -> int:
    vet(tree)
    if "sympy" in imported_packages(tree):
        _keep_sympy_from_evaluating_text()
    allowed = {name: getattr(builtins, name) for name in BUILTINS} | {"__import__": _import}
    try:
        exec(compile(tree, name, "exec"), {"__builtins__": allowed, "__name__": "__main__"})
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, AttributeError) and isinstance(error.obj, SimpleNamespace):
            raise UnsupportedError(f"it does not allow .{error.name} of that module") from None
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        lines = ["Traceback (most recent call last):\n", *traceback.format_list(frames)]
        print(*lines, *traceback.format_exception_only(error), sep="", end="", file=sys.stderr)
        return 1
    return 0


def _import(module: str, _globals: object, _locals: object, names: Sequence[str] | None, _level: int) -> object:
    return _whitelisted(module if names else module.partition(".")[0])


def _whitelisted(module: str) -> SimpleNamespace:
    """A stand-in with only the allowed names, so that `import *` brings no others."""
    loaded = import_module(module)
    inner = {name: _whitelisted(f"{module}.{name}") for name in MODULES[module] if f"{module}.{name}" in MODULES}
    return SimpleNamespace(**{name: getattr(loaded, name) for name in MODULES[module] - inner.keys()}, **inner)


def _keep_sympy_from_evaluating_text() -> None:
    from sympy.parsing import sympy_parser

    translate = sympy_parser.stringify_expr

    def plain_only(text: str, *arguments: Any, **options: Any) -> Any:
        if not OWN_TEXT.fullmatch(text):
            raise UnsupportedError("it does not let SymPy evaluate text")
        return translate(text, *arguments, **options)

    sympy_parser.stringify_expr = plain_only
