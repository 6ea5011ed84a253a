"""Gives a thread's agents their models, tools and documents."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from agents.models.client import connect
from agents.models.local import serve
from agents.models.profiles import Endpoint
from graphs.endpoints import endpoint_for
from graphs.libraries import libraries_of
from graphs.settings import Settings, load_settings
from graphs.threads import Threads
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
        return await builtin_tools()

    async def retriever(self) -> Retriever:
        return await asyncio.to_thread(self._retriever)

    @cached_property
    def _settings(self) -> Settings:
        return self.given_settings or load_settings()

    def _endpoints(self, roles: Iterable[str]) -> list[Endpoint]:
        named = [endpoint_for(role, self._settings) for role in roles]
        return [endpoint if endpoint.base_url else serve(endpoint, self._settings.hub) for endpoint in named]

    def _retriever(self) -> Retriever:
        thread = Threads(self._settings.home).by_id(self.thread_id) if self.thread_id else None
        return Retriever(libraries=libraries_of(self._settings, thread))
