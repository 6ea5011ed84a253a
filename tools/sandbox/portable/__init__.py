"""The sandbox for machines without bubblewrap. `main` runs in a child process, under the usual limits.

A program runs in Monty, an interpreter that has no way to reach the machine. One that needs SymPy or fractions runs
in Python itself, and only if every part of it is on a whitelist.
"""

import ast
import sys
import traceback
from pathlib import Path

# Exit statuses. The programs themselves cannot choose one.
UNSUPPORTED = 86
OUT_OF_MEMORY = 87


class UnsupportedError(BaseException):
    """Valid Python that cannot be run here. It is no Exception, so that a program's own handlers let it through."""


def main() -> None:
    name, memory_mb = sys.argv[1], int(sys.argv[2])
    source = Path(name).read_text("utf-8-sig")
    try:
        compile(source, name, "exec")
    except (SyntaxError, ValueError) as error:
        traceback.print_exception(error, limit=0)
        sys.exit(1)
    tree = ast.parse(source, name)
    try:
        if imported_packages(tree) & {"sympy", "fractions"}:
            from tools.sandbox.portable.vetted import run_vetted

            sys.exit(run_vetted(tree, name))
        from tools.sandbox.portable.monty import run_in_monty

        sys.exit(run_in_monty(source, tree, name, memory_mb))
    except UnsupportedError as reason:
        print("\n" + " ".join(str(reason).split())[:300], file=sys.stderr)
        sys.exit(UNSUPPORTED)
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)


def imported_packages(tree: ast.AST) -> set[str]:
    modules = [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    return {module.partition(".")[0] for module in modules}
