"""`undo`: takes back a run's edits to the user's folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from agents.errors import RunError, UsageError
from graphs.run.console import complain, emit, for_screen
from teamwright.cli.options import Project, User

if TYPE_CHECKING:
    from graphs.config.settings import Settings
    from graphs.storage.threads import Thread


def undo(
    thread: Annotated[str | None, Option("--thread", metavar="NAME", help="Whose last run to take back.")] = None,
    skip_changed: Annotated[bool, Option("--skip-changed", help="Leave files that you have changed since.")] = False,
    project: Project = "default",
    user: User = "default",
) -> None:
    """Take back the edits of the last run that changed your files."""
    from graphs.config.settings import load_settings
    from graphs.storage.threads import Scope, Threads, changes_of
    from tools.workspace import changes

    settings, scope = load_settings(), Scope(user, project)
    home = settings.home
    threads = [Threads(settings).get(scope, thread)] if thread else Threads(settings).latest_first(scope)
    runs = [(*last, one) for one in threads if (last := changes.last_changed(changes_of(home, one.id)))]
    workspaces = [Path(one.options["workspace"]) for one in threads if one.options.get("workspace")]
    if not thread and any(map(_is_here, workspaces)):
        runs = [(when, root, one) for when, root, one in runs if _is_here(root)]
    if not runs:
        raise UsageError("There is nothing to undo here. For a run in another folder, give its --thread.")
    _, root, latest = max(runs, key=lambda run: run[0])
    complain(f"In {root}, from thread {latest.name}:")
    emit("\n".join(for_screen(line, "chat") for line in take_back(settings, latest, skip_changed=skip_changed)))


def take_back(settings: "Settings", thread: "Thread", *, skip_changed: bool) -> list[str]:
    """Undoes the thread's last edits, and returns a line for each file."""
    from graphs.storage.threads import changes_of, lock_thread
    from tools.workspace import changes

    lock = lock_thread(settings, thread.id)
    try:
        return changes.undo(changes_of(settings.home, thread.id), skip_changed=skip_changed)
    except changes.UndoError as error:
        raise RunError(str(error)) from None
    finally:
        lock.release()


def _is_here(folder: Path) -> bool:
    return Path.cwd().is_relative_to(folder) or folder.is_relative_to(Path.cwd())
