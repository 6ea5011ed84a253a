"""Keeps watch over a workspace for as long as a sandbox lasts, whose mounts were fixed when it started."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from tools.sandbox.survey import Survey, Watch, identity_of
from tools.workspace import Workspace
from tools.workspace.approved import was_approved
from tools.workspace.disk import pinned


class Guard(Watch):
    def __init__(self, workspace: Workspace) -> None:
        self._looked = time.monotonic()
        super().__init__(workspace)
        self._holders = {path: identity_of(path.parent) for path in self.before.protected if not path.is_symlink()}
        # What the mounts no longer cover.
        self.exposed: set[Path] = set()

    def holding(self) -> ExitStack:
        """Else a guarded file that is deleted and made again could get its old inode, and pass for the same."""
        held = ExitStack()
        for path in (*self.before.secrets, *self._holders):
            with suppress(OSError, ValueError):
                held.enter_context(pinned(path))
        return held

    def settle(self, unprotected: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
        began = time.monotonic()
        settled = super().settle(unprotected)
        self._looked = began
        return settled

    def _fetch_secrets(self, after: Survey) -> Iterator[str]:
        for one, other in ((self.before, after), (after, self.before)):
            self.exposed |= {path for path, identity in one.secrets.items() if identity not in other.secrets.values()}
        return super()._fetch_secrets(after)

    def _set_aside(self, after: Survey) -> Iterator[str]:
        for path, identity in after.protected.items():
            if identity not in self.before.protected.values() and self._came_from_outside(path):
                self.before.protected[path] = identity
                self.exposed.add(path)
        return super()._set_aside(after)

    def _came_from_outside(self, path: Path) -> bool:
        with suppress(OSError):
            # The sandbox cannot replace a mount point, as an editor does when it saves.
            return was_approved(path, self._looked) or self._holders.get(path) == identity_of(path.parent)
        return False
