"""All that a vetted program may name. None of it reaches files or runs text, and with SymPy none gives a string."""

import itertools
import math
import string


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _public(module: object) -> frozenset[str]:
    return frozenset(name for name in dir(module) if not name.startswith("_"))


# Not nsolve, lambdify, sympify or plot, which write out code and run it.
SYMPY = _words("""
    Symbol symbols Function S N Integer Rational Float pi E I oo zoo nan GoldenRatio EulerGamma true false
    Add Mul Pow Mod Abs Min Max sign floor ceiling frac sqrt cbrt root real_root exp log ln re im arg conjugate
    sin cos tan cot sec csc asin acos atan atan2 acot sinh cosh tanh asinh acosh atanh rad deg LambertW Piecewise
    factorial factorial2 binomial subfactorial fibonacci lucas catalan harmonic bell bernoulli gamma beta zeta erf
    Eq Ne Lt Le Gt Ge And Or Not Xor Implies Equivalent
    simplify nsimplify expand expand_trig expand_log factor collect cancel apart together trigsimp radsimp ratsimp
    powsimp logcombine sqrtdenest fraction numer denom prod
    solve solveset linsolve nonlinsolve dsolve rsolve roots real_roots nroots diophantine reduce_inequalities
    solve_univariate_inequality minimum maximum
    diff Derivative integrate Integral limit Limit series summation Sum product Product
    Poly degree discriminant resultant div rem quo gcd lcm igcd ilcm gcdex interpolate
    isprime prime primepi primerange nextprime prevprime factorint primefactors divisors divisor_count divisor_sigma
    totient mod_inverse n_order integer_nthroot multiplicity
    Matrix eye zeros ones diag det trace hessian
    Interval FiniteSet Union Intersection Complement EmptySet Reals Integers Naturals Naturals0 Complexes Range Tuple
    Point Line Segment Circle Triangle Polygon latex pretty pprint
""")
GREEK = _words("alpha beta gamma delta epsilon theta lamda mu rho sigma tau phi psi omega")
MODULES = {
    "sympy": SYMPY | {"abc"},
    "sympy.abc": GREEK | set(string.ascii_letters),
    "fractions": _words("Fraction"),
    "decimal": _words("Decimal getcontext"),
    "functools": _words("reduce cache lru_cache"),
    "math": _public(math),
    "itertools": _public(itertools),
    "statistics": _words("mean median mode variance pvariance stdev pstdev"),
    "collections": _words("Counter defaultdict deque"),
}
METHODS = _words("""
    subs evalf n doit equals rewrite removeO coeff coeffs all_coeffs as_expr as_poly as_numer_denom as_real_imag
    has args free_symbols lhs rhs p q round Half One Zero Infinity
    is_real is_integer is_Integer is_rational is_Rational is_positive is_negative is_nonnegative is_zero is_number
    is_prime is_even is_odd is_finite is_empty
    T inv rank rref nullspace eigenvals eigenvects charpoly transpose dot cross norm jacobian LUsolve shape rows cols
    row col tolist start end inf sup measure contains intersect x y area perimeter length distance midpoint slope radius
    numerator denominator limit_denominator as_integer_ratio real imag bit_length prec quantize from_iterable
    append extend insert pop remove index count sort reverse copy add discard union intersection difference issubset
    keys values items get setdefault most_common popleft appendleft
""")
TEXT_METHODS = _words("join split strip replace startswith endswith lower upper isdigit")
BUILTINS = _words("""
    abs all any bool complex dict divmod enumerate filter float frozenset int isinstance iter len list map max min next
    pow print range reversed round set sorted sum tuple zip str repr format
    Exception ArithmeticError AssertionError IndexError KeyError TypeError ValueError ZeroDivisionError
""")
# With SymPy, their results may only be printed.
TEXT_MAKERS = _words("str repr format latex pretty")
