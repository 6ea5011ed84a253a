"""Gives a thread's agents their models, tools and documents."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from agents.models.client import connect
from agents.models.local import serve
from agents.models.profiles import Endpoint
from graphs.endpoints import endpoint_for
from graphs.libraries import libraries_of, thread_libraries
from graphs.settings import Settings, load_settings
from graphs.threads import Thread, Threads
from knowledge.readers.web import read_page
from knowledge.retriever import Retriever
from tools.builtin import builtin_tools

# From a role's name to its model, for callers who bring their own.
Models = Callable[[str], BaseChatModel]


@dataclass
class ThreadBench:
    """Only the thread's id is taken from a run's config. All else comes from its record and the settings."""

    thread_id: str | None
    given_settings: Settings | None = None
    models: Models | None = None

    async def prepare(self, roles: Iterable[str]) -> None:
        """Finds a fault in the settings before anything is paid for, and starts the embedded model."""
        if not self.models:
            await asyncio.to_thread(self._endpoints, roles)

    async def model(self, role: str) -> BaseChatModel:
        if self.models:
            return self.models(role)
        (endpoint,) = await asyncio.to_thread(self._endpoints, [role])
        return await connect(endpoint)

    async def reading_tools(self) -> list[BaseTool]:
        tools = [*await builtin_tools("clock"), *await builtin_tools("calculator")]
        if await self._option("web"):
            private_hosts = frozenset(self._settings.private_hosts.lower().replace(",", " ").split())
            tools += await builtin_tools("web", read_page, self._settings.searxng_url, private_hosts)
        return tools

    async def retriever(self, *, attached_only: bool = False) -> Retriever:
        find = thread_libraries if attached_only else libraries_of
        return Retriever(libraries=await asyncio.to_thread(lambda: find(self._settings, self._thread)))

    async def reach(self) -> list[str]:
        return ["Research can search the web and read pages."] if await self._option("web") else []

    async def _option(self, name: str) -> Any:
        return await asyncio.to_thread(lambda: self._thread and self._thread.options.get(name))

    @cached_property
    def _thread(self) -> Thread | None:
        home = self._settings.home
        return Threads(home).by_id(self.thread_id) if self.thread_id else None

    @cached_property
    def _settings(self) -> Settings:
        return self.given_settings or load_settings()

    def _endpoints(self, roles: Iterable[str]) -> list[Endpoint]:
        named = [endpoint_for(role, self._settings) for role in roles]
        return [endpoint if endpoint.base_url else serve(endpoint, self._settings.hub) for endpoint in named]
