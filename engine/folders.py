"""Where the engine keeps things. `XIANSHOU_HOME` moves all of it under one folder."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

_USER = platformdirs.PlatformDirs("xianshou", appauthor=False)


def _home() -> Path | None:
    home = os.environ.get("XIANSHOU_HOME")
    return Path(home) if home else None


def user_config() -> Path:
    return (_home() or _USER.user_config_path) / "config.toml"


def named_nets() -> Path:
    return (_home() or _USER.user_data_path) / "nets"


def saved_games() -> Path:
    return (_home() or _USER.user_data_path) / "games"


@cache
def cache_folder() -> Path:
    """A writable folder for what can be made again: the user's cache, or else a temporary one."""
    home = _home()
    folder = home / "cache" if home else _USER.user_cache_path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="xianshou-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
