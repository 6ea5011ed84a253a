"""Which of the user's files are laid out in a thread's `inputs/`."""

from collections.abc import Sequence
from pathlib import Path

from knowledge.inventory import Inventory
from knowledge.sheets import Input, is_table, stage

ATTACHED_UNASKED = 50
LIBRARY_TABLES_UNASKED = 10


def lay_out(inventory: Inventory, sources: Sequence[str], folder: Path) -> list[Input]:
    """The named ones; or else the attached files, tables first, and the library's tables if they are few."""
    documents = [document for document in inventory.documents if document.source in sources]
    if not sources:
        attached = sorted(
            (one for one in inventory.documents if one.attached), key=lambda one: not is_table(one.source)
        )
        tables = [one for one in inventory.documents if not one.attached and is_table(one.source)]
        documents = [*attached[:ATTACHED_UNASKED], *(tables if len(tables) <= LIBRARY_TABLES_UNASKED else [])]
    delimited = [one for one in documents if one.source.lower().endswith((".csv", ".tsv"))]
    encodings = {entry.source: entry.encoding for one in delimited for entry in one.library.entries([one.source])}
    return (
        stage({document.name: Path(document.source) for document in documents}, folder, encodings) if documents else []
    )
