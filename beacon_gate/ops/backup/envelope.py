"""A backup's outer layers, gzip inside age, as streams. `age -d -i KEY FILE | gunzip` takes them off too."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyrage

from beacon_gate.errors import BeaconGateError
from beacon_gate.files import read_bounded, write_private
from beacon_gate.settings import Settings, SettingsError

_IDENTITY = re.compile(rb"AGE-SECRET-KEY-1[0-9A-Z]+")
_AGE = b"age-encryption.org/v1\n"


class BadBackup(BeaconGateError):
    """The file is not a whole backup under this key."""


class BackupKey:
    def __init__(self, settings: Settings) -> None:
        if (path := settings.backup_key_file) is None:
            raise SettingsError(
                "Set BEACON_GATE_BACKUP_KEY_FILE. `beacon-gate backup keygen --out FILE` makes one."
            )
        self._path, found = path, _IDENTITY.search(read_bounded(path, 16 * 1024))
        try:
            self._identity = pyrage.x25519.Identity.from_str(found[0].decode() if found else "")
        except pyrage.IdentityError:
            raise SettingsError(f"{path} is not a key as `beacon-gate backup keygen` writes it.") from None

    @staticmethod
    def generate(path: Path) -> None:
        identity = pyrage.x25519.Identity.generate()
        write_private(path, f"# public key: {identity.to_public()}\n{identity}\n".encode())

    @contextmanager
    def encrypting(self, file: BinaryIO) -> Iterator[gzip.GzipFile]:
        sink = _Sink(file)

        def encrypt(source: BinaryIO) -> None:
            pyrage.encrypt_io(source, sink, [self._identity.to_public()])

        try:
            with _piped(encrypt, "wb") as (pipe, work), gzip.GzipFile("", "wb", 1, pipe, 0) as plain:
                yield plain
            work.result()
        finally:
            if sink.error:
                raise sink.error

    @contextmanager
    def decrypting(self, path: Path) -> Iterator[gzip.GzipFile]:
        """What is read before the end is authentic, but only reaching the end shows that it is whole."""
        with path.open("rb") as file:
            if file.peek(len(_AGE))[: len(_AGE)] != _AGE:
                raise BadBackup(f"{path} is not a backup: it is not an age file.")
            try:
                with _piped(lambda sink: pyrage.decrypt_io(file, sink, [self._identity]), "rb") as (
                    pipe,
                    work,
                ):
                    yield (plain := gzip.GzipFile("", "rb", fileobj=pipe))
                    if not plain.peek(1) and work.exception():
                        raise EOFError
            except (EOFError, gzip.BadGzipFile, zlib.error):
                if "No matching keys" in str(work.exception()):
                    raise BadBackup(f"{path} was not made with the key in {self._path}.") from None
                raise BadBackup(f"{path} is cut off or damaged.") from None


class _Sink:
    """pyrage drops an error in its last write, which would pass a cut-off file as whole."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            return self._file.write(data)
        except OSError as error:
            self.error = error
            raise

    def flush(self) -> None:
        pass


@contextmanager
def _piped(pump: Callable[[BinaryIO], None], mode: str) -> Iterator[tuple[BinaryIO, Future[None]]]:
    """pyrage runs from one whole stream to another, so it gets a thread and the far end of a pipe."""
    reading, writing = os.pipe()
    reader, writer = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
    near, far = (reader, writer) if mode == "rb" else (writer, reader)

    def run() -> None:
        with suppress(BrokenPipeError), far:
            pump(far)

    with ThreadPoolExecutor(1) as thread, near:
        yield near, thread.submit(run)
