"""The calculator. It walks the expression's syntax tree, and never runs it as code."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import Any

from mcp.server.lowlevel import Server

from tools.servers.base import read_only_server, serve_stdio

Number = Fraction | float

MAX_CHARACTERS = 2000
MAX_DIGITS = 3000
SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**", "π": "pi"})
RAISED = re.compile("[⁻⁰¹²³⁴-⁹]+")
PERCENT = re.compile(r"(\d[\d.]*)%(?!\s*[\w(.])")


def _limit(digits: float) -> None:
    if digits > MAX_DIGITS:
        raise OverflowError


def _digits(number: Number) -> float:
    return math.log10(max(abs(number.numerator), number.denominator)) if isinstance(number, Fraction) else 0


def _power(base: Number, exponent: Number) -> Any:
    if exponent != int(exponent):
        return math.pow(base, exponent)
    _limit(_digits(base) * abs(int(exponent)))
    return base ** int(exponent)


def _on_whole_numbers(function: Callable[..., Any], largest: float = math.inf) -> Callable[..., Any]:
    def apply(*numbers: Number) -> Any:
        if any(number != int(number) or number > largest for number in numbers):
            bound = "" if largest == math.inf else f" up to {largest}"
            raise ValueError(f"{function.__name__} takes whole numbers{bound}")
        return function(*map(int, numbers))

    return apply


def _round(number: Number, places: Number = 0) -> Fraction:
    """Halves go away from zero, as on paper."""
    scale = _power(Fraction(10), places)
    return Fraction(math.floor(abs(number) * scale + Fraction(1, 2)) * (1 if number > 0 else -1)) / Fraction(scale)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
REAL_FUNCTIONS = "sqrt exp log log2 log10 sin cos tan asin acos atan radians degrees floor ceil"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in REAL_FUNCTIONS.split()},
    **{name: _on_whole_numbers(getattr(math, name), 10_000) for name in ("factorial", "comb", "perm")},
    **{name: _on_whole_numbers(getattr(math, name)) for name in ("gcd", "lcm")},
    **{"abs": abs, "min": min, "max": max, "round": _round, "pow": _power, "ln": math.log},
}
CONSTANTS = {"pi": math.pi, "e": math.e}


async def calculate(expression: str) -> str:
    """Works out arithmetic exactly, such as (3.5 + 4) * 2**3 or sqrt(2)."""
    if len(expression) > MAX_CHARACTERS:
        raise ValueError(f"The expression is over {MAX_CHARACTERS} characters. Work it out in parts.")
    # Normalising alone would turn 3² into 32.
    source = unicodedata.normalize("NFKC", RAISED.sub(r"**(\g<0>)", expression)).translate(SIGNS)
    source = " ".join(PERCENT.sub(r"(\1/100)", source).split())
    if ", " in source and re.search(r"\d,\d{3}(?!\d)", source):  # min(1,200, 950) would be 1
        raise ValueError("Write numbers without thousands separators.")
    try:
        return _show(_evaluate(ast.parse(source, mode="eval").body, source))
    except ZeroDivisionError:
        raise ValueError("Division by zero.") from None
    except OverflowError:
        raise ValueError(f"The result is too large (exact results have at most {MAX_DIGITS} digits).") from None
    except (SyntaxError, TypeError, RecursionError):
        raise ValueError(
            f"Use only numbers without thousands separators, + - * / // % **, pi, e, and {', '.join(FUNCTIONS)}."
        ) from None


def _evaluate(node: ast.expr, source: str) -> Number:
    match node:
        case ast.Constant(value=float()):
            written = Decimal(str(ast.get_source_segment(source, node)))
            _limit(abs(written.adjusted()))
            value: Any = Fraction(written)
        case ast.Constant(value=int(whole)):
            value = whole
        case ast.Name(id=name) if name in CONSTANTS:
            value = CONSTANTS[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in OPERATORS:
            value = OPERATORS[type(sign)](_evaluate(operand, source))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in OPERATORS:
            value = OPERATORS[type(sign)](_evaluate(left, source), _evaluate(right, source))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            value = FUNCTIONS[name](*(_evaluate(argument, source) for argument in arguments))
        case _:
            raise SyntaxError
    number = value if isinstance(value, float) else Fraction(value)
    _limit(math.inf if number in (math.inf, -math.inf) else _digits(number))
    return number


def _show(number: Number) -> str:
    if isinstance(number, float):
        return f"{number:.15g}"
    if number.denominator == 1:
        return str(number)
    context = Context(prec=20)
    decimal = context.divide(number.numerator, number.denominator)
    if not context.flags[Inexact]:
        return str(decimal)
    return f"{number} (about {decimal})" if _digits(number) < 12 else f"about {decimal}"


def build_server() -> Server:
    return read_only_server("calculator", calculate)


if __name__ == "__main__":
    serve_stdio(build_server())
