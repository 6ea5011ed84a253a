"""What an agent is told of the folder that it works in."""

import asyncio

from agents.brief import Brief
from agents.loop.kit import Kit
from agents.models.profiles import Profile
from agents.prompt import as_data, clip

OVERVIEW_TOKENS = 800


async def folder_told(kit: Kit, brief: Brief, profile: Profile) -> str:
    """With the names of its files, an agent can start by reading them, and not by listing one folder after another."""

    async def look() -> str:
        return await asyncio.to_thread(_overview, kit)

    if profile.small or not kit.in_users_folder:
        return kit.whereabouts
    # Journalled, since a resumed step's own edits must not seem to have been there from the start.
    files = await brief.journal.once("overview", look)
    return f"{kit.whereabouts}\nIts files:\n{as_data(files)}" if files else kit.whereabouts


def _overview(kit: Kit) -> str:
    from tools.workspace.search import overview

    return clip(overview(kit.workspace), OVERVIEW_TOKENS).encode(errors="replace").decode()
