"""The answers are model-written and model-labelled."""

import random
import subprocess
import sys
from fractions import Fraction

import pytest

from agents.checks.computed.answers import same_answer


def table(text):
    """A line is the answer given, two bars, and the line printed."""
    return [tuple(map(str.strip, line.split("||"))) for line in text.strip().split("\n")]


EQUAL = table(r"""
480 || 480.0
**480**. || 480
1/4 || 0.25
0.25 || 1/4
2/8 || Fraction(1, 4)
2 1/2 || 2.5
-2 1/2 || -5/2
2½ || 2.5
2\frac{1}{2} || 2.5
2又1/2 || 2.5
三分之一 || 0.3333333333333333
0.3 || 0.30000000000000004
0 || 1.2246467991473532e-16
3 || 2.9999999999999996
3.14 || 3.141592653589793
1/3 || 0.33
about 17 || 16.666666
约17人 || 16.666666
6.02 × 10^23 || 6.02214076e+23
$1.5 \times 10^{-3}$ || 0.0015
2¹⁰ || 1024
2^100 || 1267650600228229401496703205376
5! || 120
It comes to 120! || 120
25% || 0.25
25% || 25
25\% || 25.0%
0.25 || 25%
33.3% || 0.3333333
百分之二十五 || 0.25
$1,200 || 1200
\$1,200.50 || 1200.5
$1{,}200$ || 1200
-$5 || -5
$15/hour || 15
75 cents || 0.75
12 apples || 12
twelve || 12
十五个 || 15
480元 || 480
480（元） || 480
5 km || 5000 m
5公里 || 5000 米
5 m || 5
5m || 5.0
1.5 hours || 90 minutes
2 hours 30 minutes || 150
2小时30分钟 || 2.5
24 cm² || 24
$24 \text{ cm}^2$ || Area: 24 square centimeters
2平方米 || 20000 cm^2
60 km/h || 60.0
30° || 30
$30^\circ$ || 30
1.2万 || 12000
1.2万元 || 12000.0
3 million || 3000000
$1.2 million || 1234567
４８０ || 480
１，２００ || 1200
−3 || -3
负3 || -3
a loss of $20 || -20
\frac{1}{4} || 0.25
$\dfrac{\sqrt{2}}{2}$ || 0.7071067811865476
\boxed{\frac{3}{4}} || 3/4
sqrt(2)/2 || sqrt(2)/2
√2/2 || sqrt(2)/2
1/√2 || sqrt(2)/2
2√3 || 3.4641016151377544
\sqrt[3]{8} || 2
4\pi || 12.566370614359172
9π cm² || 9*pi
\log_2 8 || 3
ln 2 || log(2)
√2 ≈ 1.41 || sqrt(2)
2x + 1 || 2*x + 1
(x+1)(x-1) || x**2 - 1
x² + 2xy + y² || (x + y)**2
f'(x) = 3x^2 || 3*x**2
y = 2x + 1 || Eq(y, 2*x + 1)
\frac{x^3}{3} + C || x**3/3
ln|x| + C || log(x)
2 sin x cos x || sin(2*x)
e^x || exp(x)
5m + 2 || 5*m + 2
3 + 2i || (3+2j)
3 - 2i || 3 - 2*I
x = ±i || [-I, I]
x = 2 or x = -3 || [-3, 2]
x₁=2，x₂=-3 || [-3, 2]
x=2或x=-3 || [{x: -3}, {x: 2}]
$x_1 = 2$, $x_2 = -3$ || {-3, 2}
2 and -3 || -3 2
2, -3 || 2 -3
\{2, -3\} || [-3.  2.]
[2, -3] || (-3.0, 2.0)
±2 || [-2, 2]
x = \frac{1 \pm \sqrt{5}}{2} || [1/2 - sqrt(5)/2, 1/2 + sqrt(5)/2]
x = 2 || [2]
x=2, y=3 || {x: 2, y: 3}
x=2, y=3 || {'y': 3, 'x': 2}
x = 2, y = 3 || (2, 3)
(2, 3) || {x: 2, y: 3}
(x, y) = (2, 3) || [(2, 3)]
(1, 2) and (3, 4) || [(3, 4), (1, 2)]
x=1, y=2 or x=3, y=4 || [{x: 3, y: 4}, {x: 1, y: 2}]
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} || Matrix([[1, 2], [3, 4]])
2.5 || np.float64(2.5)
1.5 || Decimal('1.5')
3:4 || 0.75
2024年3月5日 || 2024-03-05
480 || Total: 480
120 ways || C(10,3) = 120
The 10th term is 55 || 55
1,060 || The sum of primes below 100 is 1060
480 || 总计：480 元
45 || Total for 3 friends: 45
480 || 356 + 124 = 480
356 + 124 = 480 || 480
1/4 (25%) || 0.25
0.25 or 25% || 1/4
90 minutes (1.5 hours) || 90
Each of the 3 friends pays 15 dollars || 15.0
15 || Each of the 3 friends pays 15 dollars
She earns $18 a day. || 18
After 5 days she has 20 left || 20
It is 480, not 470 || 480
He has 500 and spends 20, so 480 are left || 480
3个朋友每人付15元 || 15
一共有480个苹果。 || 480
鸡有23只，兔有12只 || 23 12
Tom has 12 and Ann has 15 || Tom: 12, Ann: 15
Yes || True
No, 91 = 7 × 13 || False
是 || True
Alice || alice
Alice is the tallest || Tallest: Alice
No real solutions || []
x > 2 || x>2
""")

UNEQUAL = table(r"""
470 || 480
480 || 481.0
3 || 3.14
3.15 || 3.141592653589793
3.14 || 3
2.54 || 2.5
0.0 || 0.04
about 20 || 16.666666
1/3 || 0.3
1/3 || 0.34
1/8 || 0.13
1/4 || 1/3
2 1/2 || 1
2\frac{1}{2} || 1
三分之一 || 3
-3 || 3
3 || -3
负3 || 3
−3 || 3
1e-15 || 2e-15
6.02 × 10^23 || 6.02e22
1234567890123 || 1234567890124
1234567890123 || 1234567890123.5
2^100 || 1267650600228229401496703205377
25% || 2.5
25% || 0.25%
25 || 0.25
3% || 3.4
$1,200 || 1.2
$1,200 || 200
$5 || 5 元
12 apples || 13
twelve || 13
十五个 || 16
470元 || 480
５８０ || 480
5 km || 5 m
5公里 || 5米
5 kg || 5 km
5 m² || 5 m
2 hours || 2 minutes
2 hours 30 minutes || 2.3
2小时30分钟 || 30
1.2万 || 1200
3 million || 3
3亿 || 30000000
\frac{1}{4} || 4
\frac{1}{4} || 14
\sqrt{2} || 2
2√3 || sqrt(6)
4\pi || 4
2² || 22
2x || 2
2x + 1 || 2*x - 1
2x || 2*y
x^2 || x**3
(x+1)^2 || x**2 + 1
sin x || cos(x)
x + y = 5 || Eq(x - y, 5)
3 + 2i || (3-2j)
3 + 2i || 3
x = 2 || [-3, 2]
x = 2 or x = -3 || 2
x = 2 or x = 3 || [-3, 2]
x₁=2，x₂=3 || [-3, 2]
±2 || 2
2 || [-2, 2]
2, 2, 3 || [2, 3, 3]
x=2, y=3 || {x: 3, y: 2}
x=2, y=3 || {y: 2, x: 3}
x=2, y=3 || (3, 2)
y = 2 || {x: 2}
(2, 3) || (3, 2)
(2, 3) || [3, 2]
(2, 2) || 2
(1, 2) and (3, 4) || [(1, 4), (3, 2)]
[[1, 2], [3, 4]] || [[1, 3], [2, 4]]
[100,200] || 100200
2.5 || np.float64(3.5)
64 || np.float64(2.5)
4 || Fraction(1, 4)
3:4 || 4:3
470 || Total: 480
3 || Total for 3 friends: 45
356 + 124 = 470 || 480
356 || 356 + 124 = 480
470 or 480 || 480
It is either 470 or 480 || 480
470 (or perhaps 480) || 480
It is 470, not 480 || 480
是470，不是480 || 480
470或480 || 480
Each of the 3 friends pays 15 dollars || 3
3个朋友每人付15元 || 3
鸡有23只，兔有12只 || 23 13
Tom: 12, Ann: 15 || Tom: 15, Ann: 12
480 || Done
480 || None
2 || []
Yes || False
不是 || True
Alice || Bob
""")

UNCLEAR = table(r"""
x > 2 || (2 < x) & (x < oo)
The second train || 2.5
Tuesday || 星期二
Bob is taller than Alice || Alice
Alice is not the liar || Alice
Yes, 17 is prime || 17 is not prime
Tom has 12 and Ann has 15 || 15
2:30 pm || 14.5
9**9**9 || 1
9^9^9^9 || 1
1e999999999 || 1
99999999! || 1
1/0 || 1
""")


@pytest.mark.parametrize(("claimed", "printed"), EQUAL)
def test_equal_answers_are_equal(claimed, printed):
    assert same_answer(claimed, printed) is True


@pytest.mark.parametrize(("claimed", "printed"), UNEQUAL)
def test_unequal_answers_are_unequal(claimed, printed):
    assert same_answer(claimed, printed) is False


@pytest.mark.parametrize(("claimed", "printed"), UNCLEAR)
def test_some_answers_cannot_be_compared(claimed, printed):
    assert same_answer(claimed, printed) is None


@pytest.mark.parametrize(
    ("claimed", "printed", "problem"),
    [
        ("5 tickets cost $60", "60", "What do 5 tickets cost at $12 each?"),
        ("17", "16.67", "Divide 50 by 3, to the nearest whole number."),
        ("120万元", "120.0", "去年收入100万元，今年增长20%，今年是多少？"),
    ],
)
def test_the_problem_settles_what_an_answer_alone_leaves_open(claimed, printed, problem):
    assert not same_answer(claimed, printed)
    assert same_answer(claimed, printed, problem)


def test_a_result_that_the_problem_also_gives_is_not_passed_over():
    assert not same_answer("He takes 40 and keeps 20", "40", "He sells 20 candles at $2.")


@pytest.mark.slow
def test_a_number_equals_its_other_spellings_and_no_neighbour():
    chance = random.Random(1)
    for _ in range(100):
        top, bottom = chance.randint(1, 10**7), chance.randint(2, 99)
        value = Fraction(top, bottom)
        for claimed in (f"{top}/{bottom}", rf"$\frac{{{top}}}{{{bottom}}}$", f"${top / bottom:,.2f}"):
            for spell in (float, str, repr):
                assert same_answer(claimed, str(spell(value))) is True
                assert same_answer(claimed, str(spell(value + Fraction(1, 50)))) is False


@pytest.mark.slow
def test_no_text_breaks_the_comparison():
    chance = random.Random(2)
    parts = [*"()[]{}+-*/^=,:.!%$±√|_'\\ xei万", r"\frac", r"\sqrt", "9", "0", "1e308", "2.5", "sin", " km", "or", "十"]
    lines = ["".join(chance.choices(parts, k=chance.randint(1, 12))) for _ in range(1500)]
    lines += [part * size for part in ("(", "9", "1,", "9^", "-", "x ", r"\frac{", "$") for size in (300, 100_000)]
    assert {same_answer(line, chance.choice(lines)) for line in lines} <= {True, False, None}


def test_an_answer_is_never_run(tmp_path):
    witness = tmp_path / "witness"
    assert not same_answer(f"open({str(witness)!r}, 'w').write('1')", "7777777")
    assert not witness.exists()


@pytest.mark.slow
def test_answers_are_compared_without_importing_sympy():
    code = "from agents.checks.computed.answers import *; import sys; "
    code += "print(same_answer('2x', 'x + x'), 'sympy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]
