"""`versions` and `revert`: list a revised text's versions, and go back to one. Neither calls a model."""

import json
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from agents.errors import UsageError
from graphs.run.console import emit, for_screen, leave
from graphs.run.options import Options
from graphs.run.report import WRONG_USAGE, Report
from teamwright.cli.options import Json, Output, Overwrite, Project, User
from teamwright.cli.run import print_changes, show, watch

if TYPE_CHECKING:
    from graphs.state import Version

Thread = Annotated[str | None, Option("--thread", metavar="NAME", help="The latest thread, if none is given.")]


def versions(
    thread: Thread = None,
    diff: Annotated[bool, Option("--diff", help="Show what each version changed.")] = False,
    project: Project = "default",
    user: User = "default",
    as_json: Json = False,
) -> None:
    """List the versions of the text that was revised last."""
    from graphs.versions import described

    _, _, history = history_of(Options(thread=thread, project=project, user=user))
    pairs = [*pairwise([history[0], *history])]
    if as_json:
        listed = [described(old, new) | {"request": new["request"], "text": new["text"]} for old, new in pairs]
        emit(json.dumps(listed, ensure_ascii=False))
        return
    for before, after in pairs:
        request = " ".join(after["request"].split()) or "The original."
        # The user's own words are not translated.
        is_ours = not after["request"].strip() or request.startswith("Go back to version ")
        emit(f"{after['number']:>3}  {for_screen(request) if is_ours else request}")
        if diff and after is not before:
            print_changes(before["text"], after["text"])


def revert(
    version: Annotated[int | None, Argument(help="Its number. The one before, if none is given.")] = None,
    thread: Thread = None,
    output: Output = None,
    overwrite: Overwrite = False,
    project: Project = "default",
    user: User = "default",
    as_json: Json = False,
) -> None:
    """Go back to an earlier version of a revised text. The later ones are kept."""
    report = go_back(Options(thread=thread, project=project, user=user, output=output, overwrite=overwrite), version)
    show(report, as_json=as_json)
    leave(report.exit_code())


def go_back(options: Options, number: int | None) -> Report:
    from graphs.versions import numbered

    try:
        name, graph, history = history_of(options)
        number = numbered(history, number)["number"]
    except UsageError as error:
        return Report(options.thread, error=str(error), failure_code=WRONG_USAGE)
    chosen = replace(options, thread=name, latest=False, restore=number, plan=False)
    return watch(graph, f"Go back to version {number}.", chosen, offers=False)


def history_of(options: Options) -> tuple[str, str, list["Version"]]:
    """The thread's name, its graph, and the versions."""
    from graphs.config.settings import load_settings
    from graphs.persistence import open_records, open_saver
    from graphs.storage.threads import Scope, Threads
    from graphs.versions import latest_history

    settings, scope = load_settings(), Scope(options.user, options.project)
    threads = Threads(settings)
    thread = threads.get(scope, options.thread) if options.thread else threads.last_used(scope)
    with closing(open_saver(settings)) as saver, open_records(settings) as records_of:
        graph = "pipeline" if saver.graph_of(thread.id) == "pipeline" else "team"
        return thread.name, graph, latest_history(records_of(thread.id))
