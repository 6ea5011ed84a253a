"""Turns what a server answers into text, since that is all that every provider takes from a tool."""

import binascii
import hashlib
import json
import mimetypes
from base64 import b64decode
from pathlib import Path

from mcp import types

Answer = types.CallToolResult | types.ReadResourceResult | types.GetPromptResult


class Transcriber:
    """Saves what is binary under `folder`, by a name in which the server has no say."""

    def __init__(self, folder: Path, stem: str) -> None:
        self.saved: list[str] = []
        self._folder = folder
        self._stem = stem

    def text(self, answer: Answer) -> str:
        if isinstance(answer, types.ReadResourceResult):
            parts = [self._resource(contents) for contents in answer.contents]
        elif isinstance(answer, types.GetPromptResult):
            parts = [f"{message.role}: {self._block(message.content)}" for message in answer.messages]
        else:
            parts = [self._block(block) for block in answer.content]
            has_text = any(isinstance(block, types.TextContent) and block.text.strip() for block in answer.content)
            if answer.structuredContent is not None and not has_text:
                parts.append(json.dumps(answer.structuredContent, ensure_ascii=False))
        return "\n".join(filter(None, parts)) or "(The server answered with no content.)"

    def _block(self, block: types.ContentBlock) -> str:
        if isinstance(block, types.TextContent):
            return block.text
        if isinstance(block, types.EmbeddedResource):
            return self._resource(block.resource)
        if isinstance(block, types.ResourceLink):
            return f"Resource {block.name}: {block.uri}" + (f" ({block.description})" if block.description else "")
        return self._save(block.data, block.mimeType)

    def _resource(self, contents: types.TextResourceContents | types.BlobResourceContents) -> str:
        if isinstance(contents, types.TextResourceContents):
            return contents.text
        return self._save(contents.blob, contents.mimeType or "application/octet-stream")

    def _save(self, encoded: str, kind: str) -> str:
        try:
            # Some servers send a data URL, or leave the padding out.
            data = b64decode(encoded.rpartition(",")[2] + "==")
        except (binascii.Error, ValueError):
            return f"(The server sent {kind} data that cannot be decoded.)"
        suffix = mimetypes.guess_extension(kind.partition(";")[0].strip()) or ".bin"
        path = self._folder / f"{self._stem}-{hashlib.sha256(data).hexdigest()[:10]}{suffix}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Never through a link that lies in its place.
            path.unlink(missing_ok=True)
            with path.open("xb") as file:
                file.write(data)
        except OSError as error:
            return f"(The server sent {kind} data, which could not be saved: {error.strerror}.)"
        self.saved.append(str(path))
        return f"Saved {kind} ({len(data)} bytes) as {path}"
