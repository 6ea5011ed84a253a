"""Questions to the user in a terminal."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from agents.errors import UsageError
from agents.loop.approval import FOLDER, PLAN, Pending
from graphs.run.console import complain, for_reader, printable, visible
from graphs.run.options import ONLY_TEXT, Answer

LEXERS = {"write_file": "diff", "edit_file": "diff", "run_command": "bash", "run_python": "python"}
LEXERS |= {"start_process": "bash", PLAN: "text", FOLDER: "text"}
ANSWERS = {
    "y": Answer("approve"),
    "n": Answer("reject"),
    "l": Answer("later"),
    "t": Answer("tool"),
    "a": Answer("thread"),
}
WORDS = {"yes": "y", "是": "y", "no": "n", "否": "n", "later": "l", "always": "a"}


def decide(pending: Sequence[Pending]) -> list[Answer]:
    console, answers = Console(stderr=True), list[Answer]()
    explained = ""
    for number, call in enumerate(pending, 1):
        if call["kinds"] and any(
            _covers(answer, earlier, call) for answer, earlier in zip(answers, pending, strict=False)
        ):
            answers.append(Answer("approve"))
            continue
        console.print()
        if (said := call.get("explanation", "")) and said != explained:  # the calls of one reply share it
            _print_explanation(console, said)
        explained = said
        count = f" ({number} of {len(pending)})" if len(pending) > 1 else ""
        console.rule(Text(printable(for_reader(f"Approve {call['tool']}?", "question") + count)), align="left")
        preview = visible(call["preview"]).rstrip("\n")
        console.print(Syntax(preview, LEXERS.get(call["tool"], "json"), theme="ansi_dark", word_wrap=True))
        console.print(Text(printable(for_reader(call["reason"])), "yellow"))
        answers.append(_answer(call))
    return answers


def _print_explanation(console: Console, said: str) -> None:
    """Above the question's rule and with a bar before each line, so that no part can pass for the call."""
    console.print(Text(for_reader("The agent says:", "question"), "dim"))
    for line in Text(visible(said), "italic").wrap(console, max(10, console.width - 2), overflow="fold"):
        console.print(Text.assemble(("┃ ", "dim"), line), soft_wrap=True)


def _covers(answer: Answer, earlier: Pending, call: Pending) -> bool:
    same_tool = earlier["tool"] == call["tool"] and {*call["kinds"]} <= {*earlier["kinds"]}
    return answer.choice == "thread" or (answer.choice == "tool" and same_tool)


def _answer(call: Pending) -> Answer:
    choices = {"y": "yes", "n": "no", "l": "later"}
    if call["kinds"]:
        choices |= {"t": "always this tool", "a": "always, for the whole thread"}
    items = [f"[{key}] {for_reader(meaning, 'question')}" for key, meaning in choices.items()]
    menu = "  ".join(items)
    if call["kinds"] and cell_len(f"{menu}: y") >= Console(stderr=True).width:
        menu = "  ".join(items[:3]) + "\n" + "  ".join(items[3:])
    try:
        while (key := _key(f"{menu}: ")) not in choices:
            pass
        if key != "n" or call["id"] == FOLDER:
            return ANSWERS[key]
        question = (
            "What should change? (Enter drops the plan): "
            if call["id"] == PLAN
            else "Why, or what instead? (Enter skips): "
        )
        return Answer("reject", _typed(for_reader(question, "question")))
    except EOFError:
        return Answer("later")


def answer_to(question: str) -> str:
    print(printable(f"\n{question}"), file=sys.stderr)
    with suppress(EOFError):
        return _typed("> ")
    return ""


def expects_a_program(suffix: str) -> bool:
    """Only the plan shows whether a program will make the output, and the user knows without paying for one."""
    complain(ONLY_TEXT.format(suffix))
    with suppress(EOFError):
        return _key(for_reader("Is a program to make this file? [y/N]: ", "question")) == "y"
    return False


def stay_open(thread_id: str) -> None:
    from tools.sandbox import persistent

    lines = [*persistent.running(thread_id), "MCP servers and what is listed here stay open. Ctrl-C ends them."]
    with suppress(KeyboardInterrupt):
        print(printable("\n".join(lines)), file=sys.stderr, flush=True)
        while True:
            time.sleep(3600)


def offer_found_servers() -> None:
    from graphs.config import mcp

    path = mcp.found_file(Path.cwd())
    if not path or mcp.is_trusted(path):
        return
    # A malformed file cannot be trusted, and the run says that it is left out.
    with suppress(EOFError, UsageError):
        print(printable(f"{path} would start or reach:\n{mcp.describe(path)}"), file=sys.stderr)
        if _key("Trust this file, for as long as it stays the same? [y/N]: ") == "y":
            mcp.trust(path)


def _key(question: str) -> str:
    with suppress(ImportError):
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
    typed = _typed(question).lower()
    return WORDS.get(typed, typed)


def _typed(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()
