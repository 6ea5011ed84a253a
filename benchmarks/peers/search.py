"""The peers' search tool: BM25 in SQLite, over the passages that Teamwright cuts the documents into."""

import json
import re
import sqlite3
from itertools import zip_longest
from pathlib import Path

from cited_job import PASSAGES
from langchain_core.tools import BaseTool, tool


def search_tool(passages: Path) -> BaseTool:
    """`passages` is a JSON list of [file name, text]."""
    index = sqlite3.connect(":memory:")
    index.execute("CREATE VIRTUAL TABLE passages USING fts5(source, text, tokenize=porter)")
    index.executemany("INSERT INTO passages VALUES (?, ?)", json.loads(passages.read_bytes()))

    def best(query: str) -> list[tuple[str, str]]:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
        return index.execute("SELECT * FROM passages(?) ORDER BY rank LIMIT ?", (words, PASSAGES)).fetchall()

    @tool
    async def search(queries: list[str]) -> str:
        """Searches the user's documents, and returns labelled passages."""
        in_turn = dict.fromkeys(hit for rank in zip_longest(*map(best, queries)) for hit in rank if hit)
        return "\n\n".join(f"[{n}] {source}\n{text}" for n, (source, text) in enumerate([*in_turn][:PASSAGES], 1))

    return search
