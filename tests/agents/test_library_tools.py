"""Steps share a library tool's schema, and nothing else."""

import json

from agents.evidence.library_tools import conversation_tool
from knowledge.passages import Passage
from tools.policy import policy_of


def test_each_tool_searches_its_own_conversations():
    one, two = (conversation_tool(lambda _, text=text: [Passage("talk", None, text)]) for text in ("Tides.", "Comets."))
    found = [json.loads(tool.invoke({"query": "x"}))["passages"][0]["text"] for tool in (one, two)]
    assert found == ["Tides.", "Comets."] and policy_of(two).effect == "reads"
    assert one.tool_call_schema is two.tool_call_schema
