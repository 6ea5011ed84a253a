"""The second job: a cited answer from ten supply agreements, which differ only in their terms and prices."""

import random
from dataclasses import dataclass
from pathlib import Path
from string import Template

SUPPLIERS = {
    "Northfield Packaging": "cartons and trays",
    "Calder Glassworks": "jars and bottles",
    "Ashgrove Mills": "flour and starch",
    "Redwater Oils": "vegetable oils",
    "Pinecrest Labels": "printed labels",
    "Stonebridge Salt": "salt and minerals",
    "Larkspur Dairy": "milk powder and butter",
    "Eastmoor Spices": "herbs and spices",
    "Whitlow Hygiene": "cleaning agents",
    "Fernhill Pallets": "pallets and wrapping",
}
CHOICES = {
    "day": range(1, 29),
    "year": range(2021, 2026),
    "months": (12, 24, 36, 48),
    "confirm": range(2, 6),
    "lead": range(5, 25),
    "credit": range(1, 4),
    "inspect": (7, 10, 14, 21),
    "rise": range(2, 7),
    "pay": (30, 45, 60),
    "interest": range(4, 10),
    "warranty": (6, 12, 18, 24),
    "records": range(3, 8),
    "cap": [f"{euros:,}" for euros in range(150_000, 950_000, 50_000)],
    "insurance": ("2,000,000", "5,000,000"),
    "secret": range(2, 6),
    "notice": (45, 60, 90, 120, 180),
    "remedy": (14, 21, 30),
    "country": ("Ireland", "Denmark", "Austria", "Belgium"),
}
ARTICLES = 25

COMPARED = [*SUPPLIERS][:2]
QUESTION = f"How can we get out of our agreements with {' and '.join(COMPARED)}, and what is each liable for at most?"
# Every contender searches with these, and is shown this many passages in all.
QUERIES = [f"{supplier} {topic}" for supplier in COMPARED for topic in ("termination notice", "liability limit")]
PASSAGES = 8


@dataclass(frozen=True)
class Fact:
    # As the agreement has it.
    quote: str
    paraphrase: str


def terms_of(supplier: str) -> dict[str, object]:
    chance = random.Random(supplier)
    terms = {name: chance.choice(values) for name, values in CHOICES.items()}
    prices = [
        f"| {supplier[:2].upper()}-{number} | {chance.choice((6, 12, 24, 48))} | {chance.randrange(10, 200, 10)} "
        f"| {chance.uniform(4, 90):.2f} |"
        for number in sorted(chance.sample(range(1000, 9999), ARTICLES))
    ]
    return terms | {"supplier": supplier, "goods": SUPPLIERS[supplier], "prices": "\n".join(prices)}


def documents() -> dict[str, str]:
    """Each file's text, by its name."""
    template = Template(Path(__file__).with_name("agreement.md").read_text(encoding="utf-8"))
    return {f"{name.lower().replace(' ', '-')}.md": template.substitute(terms_of(name)) for name in SUPPLIERS}


def facts_on(supplier: str) -> list[Fact]:
    notice, cap = (terms_of(supplier)[name] for name in ("notice", "cap"))
    return [
        Fact(
            f"Either party may terminate the agreement with {supplier} by giving {notice} days' written notice.",
            f"You can walk away from {supplier} if you tell them in writing {notice} days ahead.",
        ),
        Fact(
            f"The total liability of {supplier} in any contract year is limited to {cap} euros.",
            f"The most that you can recover from {supplier} is {cap} euros a year.",
        ),
    ]


FACTS = [fact for supplier in COMPARED for fact in facts_on(supplier)]
# The first fact, misread.
MISTAKE = Fact(FACTS[0].quote, f"You can walk away from {COMPARED[0]} if you tell them in writing 75 days ahead.")
