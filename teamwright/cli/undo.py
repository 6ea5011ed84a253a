"""`undo`: takes back a run's edits to the user's folder."""

from typing import Annotated

from typer import Option

from agents.errors import RunError, UsageError
from graphs.plain import emit
from teamwright.cli.options import Project, Thread, User


def undo(
    thread: Thread = None,
    skip_changed: Annotated[bool, Option("--skip-changed", help="Leave files that you have changed since.")] = False,
    project: Project = "default",
    user: User = "default",
) -> None:
    """Take back the edits of the last run that changed your files."""
    from graphs.locks import lock_thread
    from graphs.places import changes_of
    from graphs.settings import load_settings
    from graphs.threads import Scope, Threads
    from tools.workspace import changes

    settings, scope = load_settings(), Scope(user, project)
    home = settings.home
    threads = [Threads(settings).get(scope, thread)] if thread else Threads(settings).latest_first(scope)
    times = {one.id: when for one in threads if (when := changes.last_changed(changes_of(home, one.id)))}
    if not times:
        raise UsageError("There is nothing to undo: no run has changed a folder given with --workspace.")
    latest = max(times, key=times.__getitem__)
    lock = lock_thread(settings, latest)
    try:
        emit("\n".join(changes.undo(changes_of(home, latest), skip_changed=skip_changed)))
    except changes.UndoError as error:
        raise RunError(str(error)) from None
    finally:
        lock.release()
