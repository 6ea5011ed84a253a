"""Writes the made-up PDFs of the examples."""

import textwrap
from pathlib import Path

from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure


def write_pdf(path: Path, header: str, pages: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"pdf.use14corefonts": True, "font.family": "sans-serif"}), PdfPages(path) as pdf:
        for number, text in enumerate(pages, 1):
            page = Figure(figsize=(8.27, 11.69))
            page.text(0.1, 0.95, header)
            page.text(0.1, 0.9, "\n".join(textwrap.fill(part, 90) for part in text.split("\n")), va="top")
            page.text(0.5, 0.04, f"Page {number}")
            pdf.savefig(page)
