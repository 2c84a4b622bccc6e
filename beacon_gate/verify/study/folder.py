"""An export's files, in a folder or in a zip. Nothing of a zip is unpacked, so its names can do no harm."""

import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from beacon_gate.protocol.study_export import MANIFEST
from beacon_gate.verify.documents import UncheckableError

MOST_ENTRIES = 1000
UNPACKED_BYTES = 8 * 1024**3
MOST_GROWTH = 200
"""How many times its own size a zip may unpack to, once that is more than `SMALL_BYTES`."""
SMALL_BYTES = 256 * 1024**2

_LISTING_BYTES = 1024 * MOST_ENTRIES
_ENCRYPTED = 1


class Folder(NamedTuple):
    """`sizes` has the files beside the manifest, and `elsewhere` names whatever else came with them."""

    sizes: Mapping[str, int]
    open: Callable[[str], BinaryIO]
    elsewhere: list[str]

    def read(self, name: str, limit: int) -> bytes:
        if self.sizes[name] > limit:
            raise UncheckableError(f"{name} is larger than the limit of {limit:,} bytes")
        with self.open(name) as file:
            return file.read(limit)


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """Raise UncheckableError for a zip that is damaged, is past a limit, or does not hold just one export."""
    if not path.is_file():
        sizes = {each.name: each.stat().st_size for each in path.iterdir() if each.is_file()}
        _require_manifest(path, MANIFEST in sizes)
        within = [f"{each.name}/" for each in path.iterdir() if each.is_dir()]
        yield Folder(sizes, lambda name: (path / name).open("rb"), within)
        return
    try:
        with _ShortReads(path) as file, ZipFile(file) as archive:
            file.is_listed = True
            entries = _entries(archive.infolist(), path)
            sizes = {name: entry.file_size for name, entry in entries.items()}
            yield Folder(
                sizes,
                lambda name: io.BufferedReader(archive.open(entries[name]), 1 << 16),  # type: ignore[type-var]
                _elsewhere(archive.infolist(), entries),
            )
    except (BadZipFile, EOFError, NotImplementedError, UnicodeDecodeError, zlib.error) as error:
        raise UncheckableError(f"{path} is not a whole zip file ({error}). Get it again") from None


class _ShortReads(io.FileIO):
    """A zip's list of entries is read in one piece, so one of millions is refused before it is parsed."""

    is_listed = False

    def read(self, size: int | None = -1) -> bytes:
        if not self.is_listed and (size or 0) > _LISTING_BYTES:
            raise _too_many(self.name)
        return super().read(size)


def _entries(listed: list[ZipInfo], path: Path) -> dict[str, ZipInfo]:
    """The files beside the manifest, wherever in the zip that is."""
    if len(listed) > MOST_ENTRIES:
        raise _too_many(path)
    named = [(*entry.filename.replace("\\", "/").rpartition("/")[::2], entry) for entry in listed]
    homes = {home for home, name, _ in named if name == MANIFEST}
    _require_manifest(path, bool(homes))
    if len(homes) > 1:
        raise UncheckableError(f"{path} holds {len(homes)} exports. Unpack it, and give the folder of one")
    own = [(name, entry) for home, name, entry in named if home in homes and name]
    if len(entries := dict(own)) < len(own):  # Another program might show the reader the other one.
        raise UncheckableError(f"{path} has two entries of the same name, which no export has")
    for entry in entries.values():
        if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise UncheckableError(f"{path} has a password or an unusual compression. Unpack it first")
    limit = min(UNPACKED_BYTES, max(SMALL_BYTES, MOST_GROWTH * path.stat().st_size))
    if sum(entry.file_size for entry in entries.values()) > limit:
        raise UncheckableError(f"{path} unpacks to more than the limit of {limit:,} bytes for its size")
    return entries


def _elsewhere(listed: list[ZipInfo], own: Mapping[str, ZipInfo]) -> list[str]:
    """But for the attributes of files, which a Mac adds to each zip."""
    names = {each.filename for each in listed} - {each.filename for each in own.values()}
    return [
        f"the zip's /{name}"
        for name in names
        if not (name.endswith(("/", "\\")) or re.fullmatch(r"__MACOSX/(.*/)?\._[^/\\]*", name))
    ]


def _require_manifest(path: Path, has_one: bool) -> None:
    if not has_one:
        raise UncheckableError(f"{path} has no {MANIFEST}. Was it exported with --verifiable or --publish?")


def _too_many(path: object) -> UncheckableError:
    return UncheckableError(f"{path} has more than the limit of {MOST_ENTRIES:,} entries")
