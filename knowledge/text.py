"""Bytes to text."""

from charset_normalizer import from_bytes

from knowledge.errors import UnreadableError

ENCODINGS = ["utf_8", "utf_16", "gb18030", "big5", "cp1252"]


def decode(data: bytes) -> str:
    match = from_bytes(data, cp_isolation=ENCODINGS).best()
    if match is None:
        raise UnreadableError("it is binary, or text in an encoding that is not recognised; save it as UTF-8")
    return str(match)
