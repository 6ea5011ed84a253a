"""Reads what a model sent."""

import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.utils.json import parse_partial_json

# Some chat templates open the tag themselves, so that only its end arrives, at the end of a line.
THINKING = re.compile(
    r"\A\s*<think>.*?(</think>|\Z)|\A(?:(?!<think>|```).)*?</think>(?=[ \t]*\n|\s*[{`]\S{2})", re.DOTALL
)
# In JSON, \frac and \times would be a form feed and a tab, and \sqrt an error.
BACKSLASH = re.compile(r'\\(?:(?=frac|times|theta|text|beta|neq|right|begin)|(["\\/bfnrt]|u[0-9a-fA-F]{4}))?')


def without_thinking(text: str) -> str:
    thinking = THINKING.match(text)
    return text[thinking.end() :].lstrip("\n") if thinking else text


def finish_of(reply: BaseMessage) -> str:
    return str(reply.response_metadata.get("finish_reason"))


def is_cut_off(reply: BaseMessage) -> bool:
    return finish_of(reply) == "length"


def json_objects(text: str, *, latex: bool = True) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a reply, whatever prose or fences surround them."""
    text = BACKSLASH.sub(lambda match: match[0] if match[1] else "\\\\", text) if latex else text
    decoder, position = json.JSONDecoder(strict=False), 0
    while (position := text.find("{", position)) >= 0:
        try:
            found, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            position += 1
        else:
            yield found


def partial_object(text: str) -> dict[str, Any]:
    """A JSON object that may be cut off."""
    try:
        return dict(parse_partial_json(text) or {}) if text.startswith("{") else {}
    except ValueError:
        return {}


def text_so_far(text: str) -> str:
    """What to show of a reply that is still arriving."""
    return str(partial_object(text).get("answer", "")) if text.startswith("{") else without_thinking(text)


def object_schema(optional: dict[str, Any] | None = None, /, **required: Any) -> dict[str, Any]:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
