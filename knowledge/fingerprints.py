"""Names made from content. Stored passages, folders, locks and memories go by them, so they must never change."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
