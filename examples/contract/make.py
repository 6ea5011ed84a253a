"""Writes a made-up contract of 60 pages, and its next version, into the folder given."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from papers import write_pdf


def clause(number: int) -> str:
    duties = (
        f"The Supplier shall inspect item {item} of lot {number} before it leaves the works." for item in range(1, 16)
    )
    return f"Clause {number}: Lot {number} is delivered within {number + 20} days.\n{' '.join(duties)}"


first = [clause(number) for number in range(1, 61)]
first[16] += "\nThe Supplier bears all losses in transit."
second = [
    page.replace("\nThe Supplier bears all losses in transit.", "").replace("within 62 ", "within 90 ")
    for page in first
]
for name, pages in {"supply-v1.pdf": first, "supply-v2.pdf": second}.items():
    write_pdf(Path(sys.argv[1]) / name, "Supply agreement", pages)
