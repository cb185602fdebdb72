"""Reading and writing the files of games."""

import os
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError

MAX_BYTES = 16 << 20


def read_record(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"a record may be {MAX_BYTES >> 20} MB at most")
    return data


def read_text(path: Path) -> str:
    try:
        return read_record(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def write_whole(path: Path, contents: str | bytes) -> None:
    """An interruption, a full disk or a power cut leaves the file as it was."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.write(contents.encode() if isinstance(contents, str) else contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from None
