"""The manual's examples are run as they are written, on a scripted model, and what it names must exist."""

import asyncio
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import docx
import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from agents.language import is_chinese
from agents.roles import ROLES
from agents.skills import find_skills
from graphs import team
from graphs.config.extensions import specialists_in
from graphs.config.settings import Settings, load_settings
from graphs.run.toolsets import sandbox_of
from teamwright.cli import app
from tools.closing import close_all
from tools.mcp import config
from tools.workspace import Workspace

from helpers import ROOT, write
from scripted import echo, plan, planned, use

pytestmark = pytest.mark.slow

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("README*.md", "CONTRIBUTING.md", "docs/**/*.md", "examples/**/README.md")
    for path in ROOT.glob(pattern)
)
TASKS = ["ask", "check", "review-table", "write", "contract", "spreadsheet", "repository", "extend"]
TASK_PAGES = [f"{folder}/{task}.md" for task in TASKS for folder in ("docs", "docs/zh")]
# Blocks that hold a run's output, or a diagram.
ONLY_SHOWN = ("text", "console", "mermaid")
# By reason. One that ends in … is the start of a command.
NOT_RUN = {
    "installs packages": [
        "python3 start.py",
        "uv tool install …",
        "uv pip compile pyproject.toml …",
        "sudo …",
    ],
    "runs these tests": ["python3 start.py --test", 'python3 start.py --test -m "not slow"', ".ci/run"],
    "serves on a fixed port until it is stopped; test_serve.py and test_processes.py start it on a free one": [
        "teamwright serve",
        "teamwright studio",
        ".venv/bin/langgraph dev --n-jobs-per-worker 4",
    ],
    "needs Postgres, Redis and Chroma; tests/cluster has them": [
        "export TEAMWRIGHT_DATABASE_URL=…",
        "export TEAMWRIGHT_REDIS_URL=…",
        "export CHROMA_URL=…",
        "teamwright worker --host 0.0.0.0 --port 2026 --jobs 8",
    ],
    "needs Docker": [
        "docker compose -f deploy/compose.yaml up --build --detach",
        "docker compose -f deploy/compose.yaml run --rm worker tokens add north",
    ],
    "keeps a server and a browser open; test_examples.py does the job": [
        "python examples/trip/maps.py 8765 &",
        "TRIP_FOLDER=$PWD/trip teamwright ask --mcp examples/trip/mcp.json --keep-open …",
    ],
}
NAMES_NOT_RUN = [name for names in NOT_RUN.values() for name in names]
BENCHMARK = re.compile(r"(?<![\w/])benchmarks/[\w./-]+")
FIXING = re.compile("Fix the failing test|修复没通过的测试")


def tokens_of(page):
    blocks = MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def blocks_of(page):
    return [(token.info, token.content) for token in tokens_of(page) if token.type in ("fence", "code_block")]


def commands_in(script):
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in script.replace("\\\n", "").splitlines())
    return [" ".join(line.split()) for line in lines if line.strip()]


def is_named(command, name):
    return command.startswith(name[:-1]) if name.endswith("…") else command == name


def mend(prompt):
    """A job on files makes one edit, which needs approval."""
    is_due = FIXING.search(prompt) and not re.search("Wrote|The user rejected", prompt)
    return use("write_file", path="notes.md", content="Mended.") if is_due else "Done."


def as_any_role(reply):
    """`doctor` asks every role's model for a word, a tool call and a plan."""

    def replying(prompt):
        if prompt.startswith("You lead a team") and re.search("Request: (Shorten|把报销部分缩短)", prompt):
            return planned({"id": "a", "agent": "writer", "revise": True})
        if draft := re.search(r"The text to revise:\n<data>\n(.+)", prompt):
            return json.dumps({"edits": [{"old": draft[1], "new": "It is revised."}]})
        if prompt.startswith("You lead a team"):
            return plan(a="code" if FIXING.search(prompt) else "research")
        if prompt.startswith("You fill in"):
            return json.dumps({"cells": [{"column": name, "value": None} for name in re.findall("\n- (.+)", prompt)]})
        if (product := str(1234 * 5678)) in prompt:
            return product
        return use("calculate", expression="1234 * 5678") if "1234 * 5678" in prompt else reply(prompt)

    return replying


@pytest.fixture
def reader(cli, endpoint, embedded, set_variables):
    """In a folder that has the examples, and the files that the manual takes for granted."""
    for folder in ("policies", "contracts"):
        shutil.copytree(ROOT / "teamwright/demo_documents", folder)
    shutil.copytree(ROOT / "examples", "examples")
    for name in ("notes.md", "report.md"):
        write(name, "The notice period is three months.")
    document = docx.Document()
    document.add_paragraph("The notice period is three months.")
    document.save("report.docx")
    set_variables(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    editing = as_any_role(lambda prompt: echo(prompt) if "The text:" in prompt else "Hello.")
    endpoint.script.set(**dict.fromkeys(ROLES, as_any_role(mend)) | {"corrector": editing, "polisher": editing})
    yield Reader(cli, endpoint.script)
    close_all()


class Reader:
    """Has a method for each language of a block."""

    def __init__(self, cli, script):
        self.cli, self.script, self.names, self.programs = cli, script, {}, ""

    def sh(self, script, shown=None):
        for command in commands_in(script):
            if BENCHMARK.search(command) or any(is_named(command, name) for name in NAMES_NOT_RUN):
                continue
            program, *words = self._filled_in(shlex.split(command))
            if program == "teamwright":
                run = self.cli(*words)
                run = self.cli("resume", "--approve") if run.code == 4 else run  # as a terminal would have asked
                codes = (0, 3) if words[0] == "check" else (0,)  # 3 is for a wrong sentence in the draft
                assert run.code in codes and "left out:" not in run.err, f"{command}\n{run.out}{run.err}"
                if shown and words[0] == "compare":  # it calls no model, so it always prints the same
                    run = self._in_a_chinese_terminal(*words) if is_chinese(shown) else run
                    assert all(part.strip() in run.out for part in shown.split("…")), run.out
            else:
                is_harmless = re.match(r"mkdir |cp -r examples/|python (examples/|-P -m tools\.)", command)
                assert is_harmless, f"Teach this test to run `{command}`, or list it in NOT_RUN."
                subprocess.run([program, *words], stdin=subprocess.DEVNULL, check=True)

    def _in_a_chinese_terminal(self, *words):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LANGUAGE", "zh")
            patch.setenv("TERM", "dumb")
            for stream in (sys.stdout, sys.stderr):
                patch.setattr(stream, "isatty", lambda: True)
            return self.cli(*words)

    def python(self, program, shown=None):
        """A page's programs share their names. `shown` is the output that the page gives."""
        if "matplotlib" in program:  # an agent's program, and not the user's
            sandbox = sandbox_of(load_settings())
            if not asyncio.run(sandbox.isolated()):
                pytest.skip("charts need bubblewrap")
            outcome = asyncio.run(sandbox.python(program, Workspace(Path.cwd() / "scratch")))
            assert outcome.ok and outcome.files and not outcome.stderr, outcome.told()
        else:
            Path("shop").mkdir(exist_ok=True)
            printed = io.StringIO()
            self.programs += program
            with redirect_stdout(printed):
                exec(program, self.names)
            if shown and "graphs.testing" in self.programs:  # a real model's words are not repeated
                assert printed.getvalue() == shown
                return
            assert ("+Mended." if FIXING.search(program) else "Done.") in printed.getvalue()

    def json(self, text):
        shown = json.loads(text)
        if "mcpServers" in shown:
            assert all(config.parse(text).values())
            return
        self.script.set(research="The limit is 140 euros [1].")
        real = self.cli("run", "What is the hotel limit?", "--docs", "policies/travel.md", "--json").json
        assert shape_of(shown) == shape_of(real | {"pending": self._waiting()["pending"]})

    def markdown(self, text):
        if name := re.search("^name: (.+)", text, re.MULTILINE):
            write(".agents/skills/shown/SKILL.md", text)
            assert name[1] in find_skills([Path.cwd()]).by_name
        else:
            write(".teamwright/agents/shown.md", text)
            specialist = specialists_in(Path.cwd())["shown"]
            assert all(value in text for value in (specialist.model, *specialist.tools)) and specialist.model

    def _waiting(self):
        return self.cli("ask", "Fix the failing test.", "--workspace", "contracts", "--json").json

    def _filled_in(self, words):
        blanks = {"FOLDER": "policies"}
        if "THREAD" in words:
            waiting = self._waiting()
            blanks |= {"THREAD": waiting["thread"], "ID": waiting["pending"][0]["id"]}
        elif "ID" in words:
            blanks["ID"] = self.cli(words[1], "list", "--json").json[0]["id"]
        return [blanks.get(word, word) for word in words]


def shape_of(value):
    if isinstance(value, dict):
        return {name: shape_of(inner) for name, inner in value.items() if name != "arguments"}
    return [*map(shape_of, value[:1])] if isinstance(value, list) else None


@pytest.mark.parametrize("page", [page for page in PAGES if {kind for kind, _ in blocks_of(page)} - {*ONLY_SHOWN}])
def test_the_examples_run(page, reader):
    for (language, text), after in pairwise([*blocks_of(page), ("", "")]):
        assert language in (*ONLY_SHOWN, "sh", "python", "json", "markdown"), f"Name this block's language:\n{text}"
        if after[0] == "text" and language in ("sh", "python"):
            getattr(reader, language)(text, shown=after[1])
        elif language not in ONLY_SHOWN:
            getattr(reader, language)(text)


def shell_commands():
    return [one for page in PAGES for kind, text in blocks_of(page) if kind == "sh" for one in commands_in(text)]


def code_spans():
    return [token.content for page in PAGES for token in tokens_of(page) if token.type == "code_inline"]


def test_what_is_listed_as_not_run_is_still_in_the_manual():
    commands = shell_commands()
    assert [name for name in NAMES_NOT_RUN if not any(is_named(command, name) for command in commands)] == []


def test_the_commands_and_options_that_are_named_exist():
    root = get_command(app)
    for mention in [*shell_commands(), *code_spans()]:
        if found := re.match(r"(?:\w+=\S+ )*teamwright (.*)", mention):
            command = root
            for word in shlex.split(found[1]):
                if word.startswith("-"):
                    assert word in ["--help", *(name for one in command.params for name in one.opts)], mention
                elif word.islower() and hasattr(command, "commands"):
                    assert word in command.commands, mention
                    command = command.commands[word]


def test_the_files_that_are_named_exist():
    ours = re.compile(r"(?<![\w/.-])(?:benchmarks|deploy|examples|graphs|tests|teamwright|agents|tools)/[\w./-]*")
    named = {path for mention in [*shell_commands(), *code_spans()] for path in ours.findall(mention)}
    users_own = {"deploy/.env", "agents/lawyer.md"}
    assert named and [path for path in named - users_own if not (ROOT / path).exists()] == []


def test_the_variables_that_are_named_are_those_that_are_read():
    text = "".join((ROOT / page).read_text("utf-8") for page in [*PAGES, ".env.example"])
    named = set(re.findall(r"TEAMWRIGHT_[A-Z_]*[A-Z]", text))
    read = {field.alias for field in Settings.model_fields.values() if field.alias.startswith("TEAMWRIGHT_")}
    by_role = {
        f"TEAMWRIGHT_MODEL_{role.upper()}" for role in (*ROLES, "fallback", "image", "speech", "vision", "transcribe")
    }
    by_role |= {"TEAMWRIGHT_TEMPERATURE", "TEAMWRIGHT_REASONING_EFFORT"}
    # `serve` sets the token for itself.
    assert named - by_role == read - {"TEAMWRIGHT_TOKEN"}


def links_of(page):
    links = (token.attrs.get("href") or token.attrs.get("src") for token in tokens_of(page))
    return [unquote(link) for link in links if link and "://" not in link]


def anchors_of(page):
    headings = re.findall("^#+ (.+)", (ROOT / page).read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for link in links_of(page):
            path, _, anchor = link.partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page}: {link}")
    assert broken == []


def pages_linked_from(page):
    targets = ((ROOT / page).parent / link.partition("#")[0] for link in links_of(page))
    return {target.resolve().relative_to(ROOT).as_posix() for target in targets} & {*PAGES}


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_every_page_is_at_most_two_links_from_the_readme(readme):
    near = pages_linked_from(readme)
    assert near.union(*map(pages_linked_from, near)) == {*PAGES}


def test_the_readmes_lead_to_the_same_pages_each_in_its_language():
    english, chinese = ({page, *pages_linked_from(page)} for page in ("README.md", "README.zh.md"))
    assert english - chinese == {f"docs/{task}.md" for task in TASKS}
    assert chinese - english == {page for page in PAGES if page.startswith("docs/zh/")}


def outline_of(page):
    """The headings' levels, the blocks' languages and the commands' options, which a translation keeps."""
    headings = [token.tag for token in tokens_of(page) if token.type == "heading_open"]
    blocks = [(kind, re.findall(r"teamwright \w+|--[\w-]+", text * (kind == "sh"))) for kind, text in blocks_of(page)]
    return headings, blocks


@pytest.mark.parametrize(
    ("english", "chinese"), [("README.md", "README.zh.md"), *((f"docs/{t}.md", f"docs/zh/{t}.md") for t in TASKS)]
)
def test_a_page_and_its_chinese_twin_match_and_link_to_each_other(english, chinese):
    assert outline_of(english) == outline_of(chinese)
    assert chinese in pages_linked_from(english) and english in pages_linked_from(chinese)


@pytest.mark.parametrize(("readme", "folder"), [("README.md", "docs"), ("README.zh.md", "docs/zh")])
def test_the_readme_opens_with_the_first_examples_of_two_task_pages(readme, folder):
    examples = [blocks_of(f"{folder}/{task}.md")[:2] for task in ("ask", "check")]
    assert blocks_of(readme)[0][1] == "\n".join(f"$ {command}{output}" for (_, command), (_, output) in examples)


def test_the_quotations_that_are_shown_are_in_the_example_documents():
    sources = "".join(path.read_text("utf-8") for name in ("en", "zh") for path in ROOT.glob(f"examples/{name}/*/*.md"))
    shown = "".join(text for page in TASK_PAGES for kind, text in blocks_of(page) if kind == "text")
    quotations = re.findall("“(.+?)”", shown)
    assert quotations and [quotation for quotation in quotations if quotation not in sources] == []


def test_the_diagrams_have_every_node_of_the_team():
    drawn = {word for kind, text in blocks_of("docs/design.md") if kind == "mermaid" for word in text.split()}
    assert set(team.build_graph().builder.nodes) <= drawn
