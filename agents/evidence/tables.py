"""The user's files as queries and programs see them, in `inputs/`, and the evidence for figures that come from them."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

from agents.checks import Check, failed, failures
from agents.checks.computed.queried import Queried
from agents.checks.computed.results import NAME as NUMBERS
from agents.checks.computed.results import figures_printed
from agents.checks.ran.record import hides_a_failure
from agents.checks.support.sentences import ORIGIN
from agents.checks.text.blocks import program_in
from agents.evidence.demands import demands_in
from agents.evidence.labels import CitationMap
from agents.evidence.pictures import is_picture, picture_link
from agents.evidence.queries import Tables, has_tried_a_query, mixes_currencies, queries_in, query_tools, sql_names
from agents.language import is_chinese
from agents.loop.toolset import Toolset
from agents.models.profiles import Profile
from agents.prompt import as_data, clip, fenced
from agents.types import AgentContext, AgentInput, AgentOutput
from knowledge.passages import Passage
from knowledge.sheets import Input, Table, describe, is_table
from knowledge.sheets.records import MIXED_CURRENCIES
from tools.tables import quoted

DESCRIPTION_TOKENS = 3000
OUTPUT_TOKENS = 1500
QUERIES_CITED = 12
OVER_MANY_ROWS = re.compile(r"\b(?:total|sum|average|mean|how many)\b|总|合计|平均|汇总|一共", re.IGNORECASE)


@dataclass(frozen=True)
class Inputs:
    files: Sequence[Input]
    input: AgentInput

    @classmethod
    async def of(cls, input: AgentInput, context: AgentContext) -> "Inputs":
        return cls(await context.inputs(input.reads), input)

    @cached_property
    def tables(self) -> Tables:
        return sql_names(self.files)

    @cached_property
    def shown(self) -> list[Input]:
        """Of a report's many tables, a prompt shows those on the pages that earlier steps cite."""
        cited = [one for said in (*self.input.inputs, *self.input.conversation) for one in said["citations"]]
        return [file.abridged({one["page"] for one in cited if one["source"] == file.source}) for file in self.files]

    @property
    def queries(self) -> list[Queried]:
        return queries_in(self.input.journal)

    def with_query_tools(self, toolset: Toolset) -> Toolset:
        return toolset.plus(*query_tools(self.tables, toolset.scratch, self.input.journal)) if self.tables else toolset

    def listing(self, profile: Profile, toolset: Toolset) -> str:
        """Describes the files for a prompt."""
        if not self.files:
            return ""
        elsewhere = toolset.in_users_folder or toolset.offered_folder
        prefix = f"{toolset.scratch / 'inputs'}/" if elsewhere else "inputs/"
        room = min(DESCRIPTION_TOKENS, profile.context_tokens // 6)
        listing, ways = describe(self.shown, prefix, room), []
        if toolset.narrowed().has_built_in("query_tables"):
            shown = {table.name for file in self.shown for table in file.tables}
            names = ", ".join(
                f"{quoted(name)} is {one.name}" for name, (_, one) in self.tables.items() if one.name in shown
            )
            names += ", and so on for the tables that an index lists" * any(file.has_index for file in self.files)
            listing += f"\nNames in SQL: {clip(names, room // 3)}"
            ways.append("Use query_tables for figures from these tables, and draw_chart for charts.")
        if toolset.isolated:
            ways.append("Programs can read these files, with pandas and matplotlib: print results, and save PNG files.")
        return " ".join([*ways, f"Compute from the whole file, never from the rows shown.\n{as_data(listing)}"])

    def misread_through_tools(self) -> str:
        """Like `misread`, for the last tool call that named a file. An earlier look at the original does no harm."""
        calls = [str(one["arguments"]) for one in self.input.journal.results if one.get("effect") in ("runs", "writes")]
        last = next((call for call in reversed(calls) if self.used_by(call)), "")
        # Opening a workbook to change it, or to look at its formulas, takes no figure from it.
        return self._untidy(last) if re.search(r"read_excel|\.parse\(|sum\(", last) else ""

    def _untidy(self, program: str) -> str:
        for file in self.files:
            if file.needs_tidy_form and _names(program, file.name) and all(t.name != file.name for t in file.tables):
                tidy = ", ".join(f"inputs/{table.name}" for table in file.tables)
                return f"Read as it is, {file.name} gives wrong figures. The right ones are in its tidy form, {tidy}."
        return ""

    def misread(self, program: str) -> str:
        """Says why a program's figure cannot be trusted, or returns ""."""
        if fault := self._untidy(program):
            return fault
        cited = [cited["source"] for said in self.input.inputs for cited in said["citations"] if "place" not in cited]
        needed = [*self.input.reads, *(cited if OVER_MANY_ROWS.search(self.input.step) else [])]
        # A document's figures may as well come from its text.
        sheets = [file for file in self.files if file.source in needed and is_table(file.source)]
        tables = [table for file in sheets for table in file.tables]
        if tables and "inputs" not in program and not self.queries:
            return (
                f"The program does not read the table, so it can miss rows. All of them are in inputs/{tables[0].name}."
            )
        return ""

    async def check_figures(self, reply: str) -> list[Check]:
        """Checks a reply's figures against what was computed from tables, since later steps trust them."""
        runs, input = self._runs(reply), self.input
        if not any(self.used_by(program) for program, _ in runs) and not has_tried_a_query(input.journal):
            return []
        given = [
            *input.users_words,
            *demands_in(input.journal),
            *input.memories,
            input.guidance,
            input.instructions,
            input.role.prompt,
            *(said["text"] for said in (*input.inputs, *input.conversation) if not said["doubted"]),
            *(result["text"] for result in input.journal.results if not result["failed"]),
            *(program for program, _ in runs),
            *(query.sql for query in self.queries),
            describe(self.shown, "", DESCRIPTION_TOKENS),
        ]
        printed = [*(query.text for query in self.queries), *(output for _, output in runs)]
        checks = await asyncio.to_thread(figures_printed, reply, printed, given)
        if failures(checks) and self._block(reply):  # the agent has not seen this
            return [failed(NUMBERS, f"{checks[0]['detail']} It printed:\n{clip(printed[-1].strip(), OUTPUT_TOKENS)}")]
        return checks

    def _block(self, reply: str) -> list[tuple[str, str]]:
        block, program = self.input.journal.last_block, program_in(reply)
        ran = block and block["exit_code"] == 0 and not block["unsupported"] and program
        return [(program, block["stdout"])] if block and ran else []

    def _runs(self, reply: str) -> list[tuple[str, str]]:
        """Returns each program that ran to its end, with its output."""
        results = [one for one in self.input.journal.results if one.get("effect") == "runs" and one["facts"].get("ok")]
        results = [one for one in results if not hides_a_failure(one["facts"].get("parts", ()))]
        return [*((str(result["arguments"]), result["text"]) for result in results), *self._block(reply)]

    def with_evidence(self, done: AgentOutput, *, shows_output: bool) -> AgentOutput:
        """Cites the tables that queries and programs computed from, and adds their charts to the output."""
        journal, block = self.input.journal, self._block(done.text)
        # Not only the last run, which may just draw the chart.
        runs = block or [run for run in self._runs(done.text) if self.used_by(run[0])]
        program, output = "\n".join(run[0] for run in runs), "\n".join(run[1] for run in runs)
        used = self.used_by(program)
        citation_map, parts, output = CitationMap(), [done.text], clip(output.strip(), OUTPUT_TOKENS)
        printed = [Passage(file.source, None, output, table.place) for file, table in used if output]
        queried = [
            Passage(file.source, None, f"{query.sql}\n{query.text}".strip(), table.place)
            for query in self.queries[-QUERIES_CITED:]
            for file, table in self.read_by(query)
        ]
        if (printed or queried) and not failures(done.checks):
            labels = "".join(f"[{citation_map.label(passage)}]" for passage in dict.fromkeys([*queried, *printed]))
            origin = ORIGIN[is_chinese(self.input.request)] + labels
            # An answer that was not matched to the output may be no more than "see above".
            is_shown = shows_output or not any(check["outcome"] == "passed" for check in done.checks)
            parts.append(f"{origin}\n{fenced(output)}" if is_shown and block and printed else origin)
        parts += missing_pictures(done.text, journal.files)
        return replace(
            done,
            text="\n\n".join(parts),
            checks=[*done.checks, *self.doubts(program)],
            citations=citation_map.citations(citation_map.passages),
        )

    def used_by(self, program: str) -> list[tuple[Input, Table]]:
        named = [(file, table) for file in self.files for table in file.tables if _names(program, table.name)]
        sheets = [file for file in self.files if is_table(file.source) and _names(program, file.name)]
        return named or [(file, table) for file in sheets for table in file.tables]

    def read_by(self, query: Queried) -> list[tuple[Input, Table]]:
        return [(file, table) for file, table in self.tables.values() if table.name in query.tables]

    def doubts(self, program: str) -> list[Check]:
        """Reports problems in the files themselves. They are for the user, since no agent can fix them."""
        used = [*self.used_by(program), *(pair for query in self.queries for pair in self.read_by(query))]
        found = [(file, table, one) for file, table in used for one in self._open_doubts(table, program)]
        doubts = [*dict.fromkeys(f"{file.name}, {table.place}: {one}" for file, table, one in found)]
        doubts += [
            f"{file.name}: {file.problem}" for file in self.files if file.problem and file.source in self.input.reads
        ]
        return [failed("inputs", " ".join(doubts))] if doubts else []

    def _open_doubts(self, table: Table, program: str) -> list[str]:
        """Mixed currencies do no harm to queries that keep them apart. What a program did with them is unknown."""
        if any(table is one for _, one in self.used_by(program)):
            return [*table.doubts]
        queries = [query for query in self.queries if table.name in query.tables]
        harmless = tuple(
            f"Column {column.name!r},"
            for column in table.columns
            if not any(mixes_currencies(query, table, column.name) for query in queries)
        )
        return [one for one in table.doubts if not (MIXED_CURRENCIES in one and one.startswith(harmless))]


def missing_pictures(text: str, files: Sequence[str]) -> list[str]:
    """Returns a link for each picture among the files that the text does not show."""
    return [picture_link(path) for path in files if is_picture(path) and PurePath(path).name + ")" not in text]


def _names(program: str, name: str) -> bool:
    return bool(re.search(rf"(?:inputs/|['\"]){re.escape(name)}(?![\w.])", program))
