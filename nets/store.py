"""The cache of converted nets. An entry ends with its own digest, so one that is cut short or damaged is made again."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress

from loguru import logger

from engine.folders import cache_folder

FORMAT = 2  # raise it when conversion, quantisation or the trial changes
DIGEST_BYTES = 32


def remembered(name: str, make: Callable[[], bytes]) -> bytes:
    path = cache_folder() / f"nets-{FORMAT}" / name
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(content := stored[:-DIGEST_BYTES]).digest() == stored[-DIGEST_BYTES:]:
            return content
    content = make()
    draft = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content + hashlib.sha256(content).digest())
        draft.replace(path)
    except OSError as error:
        logger.warning("{} is not cached: {}", name, error.strerror)
        with suppress(OSError):
            draft.unlink()
    return content
