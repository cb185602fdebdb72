"""The cache of converted nets and of trials' verdicts."""

from collections.abc import Callable

from loguru import logger

from engine.folders import cache_folder
from engine.store import keep, recall

FORMAT = 2  # raise it when conversion, quantisation or the trial changes


def remembered(name: str, make: Callable[[], bytes]) -> bytes:
    if (content := recall(entry := f"nets-{FORMAT}/{name}")) is None:
        content = make()
        try:
            keep(entry, content)
        except OSError as error:
            logger.warning("cannot write to {}, so the next launch is slow too: {}", cache_folder(), error.strerror)
    return content
