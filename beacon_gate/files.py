"""Files that only their owner may read, and bounded reads of the files that users bring."""

import errno
import logging
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

_ROOM_BYTES = 1024 * 1024


class _NoRoom(OSError):
    """It names what was being written."""


@cache
def keep_descriptors_from_children() -> None:
    """Those that this process inherited. Python's own are never passed on, and uvloop closes none."""
    for descriptor in (int(each.name) for each in Path("/dev/fd").iterdir() if int(each.name) > 2):
        with suppress(OSError):
            os.set_inheritable(descriptor, False)


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = folder.stat().st_mode
    if mode & stat.S_ISVTX:
        raise PermissionError(f"{folder} is shared by all users. Choose a folder of its own.")
    if mode & 0o077:
        if any(folder.iterdir()):
            logging.getLogger(__name__).warning(
                "%s is now readable by its owner only, with all in it.", folder
            )
        folder.chmod(0o700)


def require_folder_of(path: Path) -> None:
    """So that work whose result could not be saved is not begun."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"You cannot write in the folder {path.parent}. Choose another.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file.")


def require_room(folder: Path) -> None:
    """Raise OSError unless the folder's disk takes a little more. The file has no name, and is not synced."""
    with writing_to(folder), tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(_ROOM_BYTES))


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """A write that finds the disk full names no file, or only a draft. This makes it name `path`."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM or isinstance(error, _NoRoom):
            raise
        raise _NoRoom(error.errno, error.strerror, str(path)) from None


def write_private(path: Path, content: bytes, *, replace: bool = False) -> None:
    with private_draft(path, replace=replace) as file:
        file.write(content)


@contextmanager
def private_draft(path: Path, *, replace: bool = False) -> Iterator[BinaryIO]:
    """Write a mode 0600 file durably, whole or not at all. Raise FileExistsError unless `replace`."""
    require_folder_of(path)
    with writing_to(path):
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        draft = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            if replace:
                draft.replace(path)
            else:
                path.hardlink_to(draft)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_zip(path: Path) -> bool:
    """Or the beginning of one. A pipe is not looked into, since that would take its first bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def read_bounded(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise OSError(f"{path} is larger than the limit of {limit:,} bytes. Is it the right file?")
    return content


def read_text(path: Path, limit: int) -> str:
    try:
        return read_bounded(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise OSError(
            f"{path} is not UTF-8 text. Save it in that encoding: in Excel, as CSV UTF-8."
        ) from None
