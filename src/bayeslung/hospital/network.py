"""Receiving and sending by C-STORE."""

import io
import logging
import re
import socket
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pydicom
from pydicom import uid
from pydicom.pixels import get_decoder
from pynetdicom import AE, AllStoragePresentationContexts, _config, evt
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from bayeslung.runtime.errors import BayeslungError, InputError, require_range
from bayeslung.runtime.progress import log

_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_COERCED = range(0xB000, 0xC000)  # warnings: it was stored
_LARGEST_PDU = 2**22
_MOST_ASSOCIATIONS = 20
_TITLE = r"[ -?A-\[\]-~]{1,16}"
_FOR_OTHERS = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.JPEGLosslessSV1, uid.JPEG2000Lossless]
_READ_SYNTAXES = [
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless),
    *(uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.ExplicitVRBigEndian),
    uid.JPEG2000,  # last, since a sender may compress with loss for it
]

# Its own log would name patients' UIDs, and formatting it takes much of a transfer's time.
_config.LOG_HANDLER_LEVEL = "none"
logging.getLogger("pynetdicom").propagate = False


@dataclass(frozen=True)
class Node:
    """An application entity, written `TITLE`, `TITLE@HOST` or `TITLE@HOST:PORT`."""

    title: str
    host: str | None = None
    port: int | None = None

    @classmethod
    def read(cls, text: str, *, whole: bool = False) -> Self:
        found = re.fullmatch(rf"({_TITLE})(?:@([\w.-]+)(?::(\d{{1,5}}))?)?", text.strip())
        if not found or (whole and not found[3]):
            form = "TITLE@HOST:PORT" if whole else "TITLE or TITLE@ADDRESS"
            raise InputError(f"{text!r} must have the form {form}, with a title of up to 16 characters.")
        port = int(found[3]) if found[3] else None
        if port is not None:
            require_range(f"The port of {text!r}", port, 1, 65535)
        return cls(found[1].strip(), found[2], port)


def start_receiver(address: tuple[str, int], title: str, callers: Sequence[Node], keep: Callable[[bytes], None]) -> Any:
    """Answer C-ECHO and C-STORE on a thread, until the result's `shutdown()`.

    Args:
        callers: Only these are accepted; one with a host, only from there.
        keep: Is given each instance as the bytes of a file, and it is acknowledged once that returns.
    """
    try:
        allowed = {(node.title, node.host and socket.gethostbyname(node.host)) for node in callers}
    except OSError as error:
        raise InputError(f"The host of an allowed caller cannot be found ({error}).") from error

    def admit(event: Any) -> None:
        caller = event.assoc.requestor
        if not {(caller.primitive.calling_ae_title.strip(), host) for host in (None, caller.address)} & allowed:
            log.warning("Refused a DICOM caller at %s, which is not among those allowed.", caller.address)
            event.assoc.acse.send_reject(0x01, 0x01, 0x03)
            event.assoc.kill()

    entity = AE(title)
    entity.maximum_pdu_size, entity.maximum_associations = _LARGEST_PDU, _MOST_ASSOCIATIONS
    entity.require_calling_aet = [node.title for node in callers]
    entity.add_supported_context(Verification)
    syntaxes = readable_syntaxes()
    for context in AllStoragePresentationContexts:
        # Every context is copied for each association, so those whose objects are dropped get few syntaxes.
        is_kept = re.search("CT Image|Segmentation|Structure Set", uid.UID(str(context.abstract_syntax)).name)
        entity.add_supported_context(str(context.abstract_syntax), syntaxes if is_kept else _FOR_OTHERS)
    handlers = [(evt.EVT_CONN_OPEN, without_delay), (evt.EVT_REQUESTED, admit), (evt.EVT_C_STORE, store_with, [keep])]
    return entity.start_server(address, block=False, evt_handlers=handlers)  # type: ignore[arg-type]


def readable_syntaxes() -> list[uid.UID]:
    return [syntax for syntax in _READ_SYNTAXES if get_decoder(syntax).is_available]


def store_with(event: Any, keep: Callable[[bytes], None]) -> int:
    try:
        keep(event.encoded_dataset())
    except InputError:
        return _CANNOT_UNDERSTAND
    except (OSError, sqlite3.OperationalError) as error:
        log.error("A DICOM instance could not be stored: %s.", getattr(error, "strerror", error))
        return _OUT_OF_RESOURCES
    return _SUCCESS


def without_delay(event: Any) -> None:
    """Each small reply would otherwise wait for the other side's delayed acknowledgement, and for a sleeping loop."""
    event.assoc.dul._run_loop_delay = 0.0001
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def associate(entity: AE, pacs: Node, **options: Any) -> Association:
    assert pacs.host
    assert pacs.port
    entity.connection_timeout = 10
    try:
        return entity.associate(pacs.host, pacs.port, ae_title=pacs.title, **options)
    except OSError as error:
        raise BayeslungError(f"The PACS {pacs.title} cannot be reached ({error}).") from error


def send(files: Iterable[bytes], destination: Node, title: str) -> None:
    """Raises `BayeslungError` unless every file was stored."""
    entity = AE(title)
    datasets = [pydicom.dcmread(io.BytesIO(file)) for file in files]
    for sop_class in {dataset.SOPClassUID for dataset in datasets}:
        entity.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
    association = associate(entity, destination)
    try:
        if not association.is_established or association.rejected_contexts:
            raise BayeslungError(
                f"The PACS {destination.title} did not answer, or does not take SEG and SR from {title}."
            )
        for dataset in datasets:
            status = association.send_c_store(dataset).get("Status")
            if status != _SUCCESS and status not in _COERCED:
                raise BayeslungError(
                    f"The PACS {destination.title} did not store the {dataset.Modality} (status {status})."
                )
    finally:
        association.release()
