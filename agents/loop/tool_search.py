"""Tool search. When the user has many tools, the model sees a definition only once it has looked it up."""

import math
from collections import Counter
from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.tools import BaseTool, StructuredTool

from agents.loop.toolset import Toolset
from agents.models.context import definition_tokens
from agents.prompt import clip
from knowledge.keywords import terms

FIND = "find_tools"
FOUND = 5
# Well under the 128 that providers take.
MOST_SHOWN = 60
DEFINITION_TOKENS = 8000
NAME_TOKENS = 600


class ToolSearch:
    """Chooses the tools that each prompt shows. Those that best match `wanted`, the step, are there from the start."""

    def __init__(self, toolset: Toolset, wanted: str, context_tokens: int) -> None:
        external = [tool for tool in toolset.tools if toolset.server_of(tool.name)]
        self._room = min(DEFINITION_TOKENS, context_tokens // 5)
        crowded = len(external) > MOST_SHOWN or sum(map(definition_tokens, external)) > self._room
        self._stored = {tool.name: tool for tool in external} if crowded else {}
        self._words = {name: _words(f"{name} {tool.description}") for name, tool in self._stored.items()}
        self._wanted = wanted
        self._always = [tool for tool in toolset.tools if tool.name not in self._stored]
        self._deferred = toolset.deferred
        self._name = f"{FIND}_by_words" if any(tool.name == FIND for tool in toolset.tools) else FIND
        if crowded:
            self._always.append(self._finder(toolset))

    @property
    def tools(self) -> list[BaseTool]:
        return [*self._always, *self._stored.values()]

    def shown(self, exchanges: Sequence[AnyMessage]) -> list[BaseTool]:
        """The tools for the next prompt, least recently used dropped first. A resumed step gets the same ones."""
        names = self._matching(self._wanted)[::-1]
        calls = [call for message in exchanges if isinstance(message, AIMessage) for call in message.tool_calls]
        for call in calls:
            is_search = call["name"] == self._name
            names += self._matching(str(call["args"].get("query")))[::-1] if is_search else [call["name"]]
        kept, room = set[str](), self._room
        for name in dict.fromkeys(reversed(names)):
            if name in self._stored and room > 0 and len(kept) < MOST_SHOWN:
                kept.add(name)
                room -= definition_tokens(self._stored[name])
        always = [tool for tool in self._always if calls or tool.name not in self._deferred]
        return [*always, *(self._stored[name] for name in dict.fromkeys(names) if name in kept)]

    def _matching(self, query: str) -> list[str]:
        asked = _words(query) if self._stored else set()
        holders = Counter(word for words in self._words.values() for word in words & asked)
        scores = {
            name: sum(math.log1p(len(self._words) / holders[word]) for word in words & asked)
            + 1000 * (name in query.split())
            for name, words in self._words.items()
        }
        return sorted((name for name in scores if scores[name]), key=lambda name: -round(scores[name], 6))[:FOUND]

    def _finder(self, toolset: Toolset) -> BaseTool:
        async def find_tools(query: str) -> str:
            lines = [f"- {name}: {clip(self._stored[name].description, 60)}" for name in self._matching(query)]
            return "\n".join(["These can now be called:", *lines]) if lines else "No tool matches. Try other words."

        counts = Counter(toolset.server_of(name) for name in self._stored)
        lines = []
        for server, count in counts.items():
            names = ", ".join(
                name.partition("__")[2] or name for name in self._stored if toolset.server_of(name) == server
            )
            lines.append(f"{server} ({count} tools): {clip(names, NAME_TOKENS // len(counts))}")
        description = "\n".join(["Loads further tools, by name or by words for what they do. There are:", *lines])
        return StructuredTool.from_function(coroutine=find_tools, name=self._name, description=description)


def _words(text: str) -> set[str]:
    return set(terms(text.replace("_", " ")))
