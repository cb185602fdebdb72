"""The cache folder's files. Each ends with its own digest, so one that is cut short or damaged counts as absent."""

import hashlib
import os
import threading
from contextlib import suppress

from engine.folders import cache_folder

DIGEST_BYTES = 32


def recall(name: str) -> bytes | None:
    with suppress(OSError):
        stored = (cache_folder() / name).read_bytes()
        if hashlib.sha256(content := stored[:-DIGEST_BYTES]).digest() == stored[-DIGEST_BYTES:]:
            return content
    return None


def keep(name: str, content: bytes) -> None:
    """Many processes may keep one name at once. It raises `OSError` if the folder is full or read-only."""
    path = cache_folder() / name
    draft = path.with_name(f"{path.name}.{os.getpid()}.{threading.get_ident()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content + hashlib.sha256(content).digest())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
