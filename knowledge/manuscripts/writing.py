"""Text to bytes as its source had them, and bytes to a file that is never left half written."""

import os
import re
import shutil
import uuid
from collections import Counter
from pathlib import Path

from knowledge.text import decode_as

# UTF-32's mark begins with UTF-16's, so it is tried first.
MARKED_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "gb18030")
BOM = "\ufeff"


def encode_like(text: str, source: bytes | None, encoding: str = "") -> tuple[bytes, list[str]]:
    """With the source's encoding, byte order mark, line ends and final newline."""
    text = re.sub(r"[\ud800-\udfff]", "\ufffd", text.replace("\r\n", "\n")).rstrip("\n")
    if source is None:
        return f"{text}\n".encode(), []
    before, encoding = decode_as(source, encoding)
    text += before[len(before.rstrip("\n")) :]
    if text == before:
        return source, []
    marked = next((name for name in MARKED_ENCODINGS if source.startswith(BOM.encode(name))), "")
    encoding = marked or encoding
    line_ends = Counter(re.findall(r"\r\n|\r|\n", source.decode(encoding, "replace")))
    text = text.replace("\n", line_ends.most_common(1)[0][0]) if line_ends else text
    try:
        return (BOM * bool(marked) + text).encode(encoding), []
    except UnicodeEncodeError as error:
        return text.encode(), [f"Saved as UTF-8, since {encoding} cannot hold “{error.object[error.start]}”."]


def write_whole(path: Path, data: bytes) -> None:
    path = path.resolve()  # a link stays a link
    if path.is_char_device() or path.is_fifo():  # /dev/null must not be replaced by a file
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
