"""Reading and writing the files of games."""

import codecs
import os
import re
from contextlib import suppress
from pathlib import Path

from engine.errors import EncodingError, InputError

MAX_BYTES = 16 << 20
SUPERSETS = {
    "utf-8": "utf-8-sig",
    "gb2312": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}  # as files use the names


def read_record(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"a record may be {MAX_BYTES >> 20} MB at most")
    return data


def is_encoding(name: str) -> bool:
    try:
        return bool("A".encode(name)) and codecs.lookup(name).name not in ("idna", "punycode")  # those are quadratic
    except (LookupError, ValueError):
        return False


def text_of(record: bytes, encoding: str | None) -> str:
    """With its lines ended by LF."""
    name = codecs.lookup(encoding or "utf-8").name
    try:
        return re.sub(r"\r\n?", "\n", record.decode(SUPERSETS.get(name, name)))
    except UnicodeError:
        raise EncodingError(
            f"it is not {name.upper()} text; name its encoding with --encoding, such as gbk, big5, euc-kr or shift_jis"
        ) from None


def read_text(path: Path) -> str:
    try:
        return read_record(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def write_whole(path: Path, contents: str | bytes) -> None:
    """An interruption, a full disk or a power cut leaves the file as it was."""
    data, target = contents.encode() if isinstance(contents, str) else contents, Path(os.path.realpath(path))
    draft = target.parent / f".{target.name}.part"
    try:
        if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
            path.write_bytes(data)
            return
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from None
