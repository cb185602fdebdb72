"""Reading a game record's file."""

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
