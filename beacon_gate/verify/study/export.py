"""A verifiable export's files, and the sealed manifest that covers them."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO

from beacon_gate.protocol import study_export
from beacon_gate.protocol.checkpoint import NOTE_BYTES
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.strict_json import TooManyPartsError, parse_saved
from beacon_gate.reporting.codebook import EXPORT_FORMATS, FIRST_FORMAT
from beacon_gate.verify.documents import UncheckableError, VerificationError, read_document
from beacon_gate.verify.study.findings import Draft
from beacon_gate.verify.study.folder import Folder
from beacon_gate.verify.trust import TrustRoot, open_seal, trusted_checkpoint

DOCUMENT_BYTES = 256 * 1024 * 1024
"""The limit of one JSON file, and of one line of the others."""

_CHUNK_BYTES = 1 << 20
_NEEDED = (
    study_export.CHECKPOINT,
    study_export.LEAVES,
    study_export.PLANS,
    study_export.CHAINS,
    study_export.STATISTICS,
)

Watcher = Callable[[BinaryIO, int], AbstractContextManager[BinaryIO]]
"""Given a file and its size."""


def unwatched(file: BinaryIO, _: int) -> AbstractContextManager[BinaryIO]:
    return nullcontext(file)


class Export:
    def __init__(self, folder: Folder, trust: TrustRoot) -> None:
        """Raise VerificationError unless a trusted key sealed the manifest and signed its checkpoint."""
        self.folder = folder
        document = read_document(folder.read(study_export.MANIFEST, DOCUMENT_BYTES), "manifest")
        if (name := document.get("format")) not in list(EXPORT_FORMATS):
            raise UncheckableError(
                f'the manifest does not have "format": {" or ".join(EXPORT_FORMATS)}. Is it a newer one?'
            )
        try:
            self.manifest, self._signer = open_seal(
                document.get("seal"), trust, typ=study_export.MANIFEST_TYPE
            )
        except VerificationError as error:
            hint = (
                ". If the Gate's key was rotated, get its trust root anew" if error.check == "signer" else ""
            )
            raise VerificationError(
                "signer", f"the manifest's seal is refused: {error.reason}{hint}"
            ) from None
        if (document.get("manifest"), name) != (self.manifest, self.manifest.get("format", FIRST_FORMAT)):
            raise VerificationError("signer", "the manifest shown is not the one that was sealed")
        self.format = EXPORT_FORMATS[str(name)]
        self.study_id: str = self.manifest["study_id"]
        self.is_published = self.manifest.get("published") is True
        self._present = set(folder.sizes)
        needed = {*_NEEDED, *(f"{table.name}.csv" for table in self.format.resources)}
        if missing := sorted(needed - (self._present & self.manifest["files"].keys())):
            raise VerificationError("signer", f"the export or its manifest lacks {', '.join(missing)}")
        try:
            self.checkpoint = trusted_checkpoint(
                folder.read(study_export.CHECKPOINT, NOTE_BYTES).decode(), trust
            )
        except ValueError as error:
            raise VerificationError("signer", f"{study_export.CHECKPOINT} is refused: {error}") from None

    def check_files(self, signer: Draft) -> None:
        origin, size, root = self.checkpoint
        if self.manifest["log"] != {"origin": origin, "tree_size": size, "root": b64url(root)}:
            signer.fail(f"{study_export.CHECKPOINT} is not the one that the manifest names")
        for name, digest in self.manifest["files"].items():
            if name not in self._present or self._digest(name) != digest:
                signer.fail(f"{name} is not the file that was sealed")
        signer.notes.append(f"Key {self._signer} sealed this export of the study {self.study_id}.")
        if self.unsealed:
            signer.notes.append(f"Not sealed, and not checked: {', '.join(self.unsealed)}.")

    @property
    def unsealed(self) -> list[str]:
        beside = self._present - {study_export.MANIFEST, *self.manifest["files"]}
        return sorted([*beside, *self.folder.elsewhere])

    def has(self, name: str) -> bool:
        return name in self._present and name in self.manifest["files"]

    def lines(self, name: str, watcher: Watcher = unwatched) -> Iterator[bytes]:
        with self.folder.open(name) as opened, watcher(opened, self.folder.sizes[name]) as file:
            while line := file.readline(DOCUMENT_BYTES):
                yield line.removesuffix(b"\n")

    def documents(self, name: str, watcher: Watcher = unwatched) -> Iterator[Any]:
        """None for a line that is not JSON."""
        for line in self.lines(name, watcher):
            try:
                yield parse_saved(line)
            except TooManyPartsError as error:
                raise UncheckableError(f"a line of {name} is not read: {error}") from None
            except ValueError:
                yield None

    def _digest(self, name: str) -> str:
        """Each file is hashed before it is parsed, so this is where a line that is too long is refused."""
        digest, line_bytes = hashlib.sha256(), 0
        with self.folder.open(name) as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
                end = chunk.find(b"\n")
                if line_bytes + (len(chunk) if end < 0 else end) >= DOCUMENT_BYTES:
                    raise UncheckableError(
                        f"a line of {name} is longer than the limit of {DOCUMENT_BYTES:,} bytes. "
                        "Get the export again"
                    )
                line_bytes = line_bytes + len(chunk) if end < 0 else len(chunk) - chunk.rfind(b"\n") - 1
        return digest.hexdigest()
