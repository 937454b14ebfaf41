"""Reads Microsoft Purview sensitivity labels from Office files and PDFs.

Follows [MS-OFFCRYPTO] 2.6, [MS-OI29500] 3.4.1.5 and the MIP SDK's description of label metadata.
A file is known by its first bytes, so a new name hides nothing.
"""

import os
import posixpath
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from tipstaff._base.limits import MB

PART_BYTES = 1 * MB
PDF_BYTES = 64 * MB
PDF_STREAM_BYTES = 8 * MB
ZIP_INDEX_BYTES = 4 * MB
FOLDER_ENTRIES = 20_000
FOLDER_DOCUMENTS = 200

_DOCUMENT = re.compile(r"(?i)\.(?:pdf|do[ct][xm]?|xl[st][xmb]?|p[op]t[xm]?|pps[xm]?|vs[dst][xm]?|pfile)\Z")
_PROPERTY = re.compile(r"(?i)MSIP_Label_([^_]+)_(Enabled|Name|SiteId)\Z")
_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_LABEL_LIST = "{http://schemas.microsoft.com/office/2020/mipLabelMetadata}labelList"


class PurviewLabel(NamedTuple):
    id: str
    name: str | None
    """The newer Office format stores no name."""


class Unreadable(Exception):
    """The file may carry a label. The message says why that cannot be told."""


def normal(name_or_id: str) -> str:
    return name_or_id.strip().strip("{}").casefold()


def is_id(entry: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", entry) is not None


def read_labels(path: str) -> list[PurviewLabel]:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size == 0:
            return []
        with open(path, "rb") as file:
            return _labels_in(file, path, status.st_size)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except Unreadable:
        raise
    except Exception as error:  # The parsers raise many types on damaged input.
        raise Unreadable(f"reading it raised {type(error).__name__}") from None


def documents_in(folder: str) -> list[str]:
    """The files inside, at any depth, whose names say that they may carry a label."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise Unreadable("a folder in it cannot be listed")

    documents: list[str] = []
    entries = 0
    for parent, folders, names in os.walk(folder, onerror=fail):
        entries += len(folders) + len(names)
        # Office keeps a lock file beside each open document.
        documents += (
            os.path.join(parent, n) for n in names if _DOCUMENT.search(n) and not n.startswith("~$")
        )
        if entries > FOLDER_ENTRIES or len(documents) > FOLDER_DOCUMENTS:
            raise Unreadable(f"it holds more than {FOLDER_DOCUMENTS} documents or {FOLDER_ENTRIES:,} entries")
    return documents


def _labels_in(file: IO[bytes], path: str, size: int) -> list[PurviewLabel]:
    head = file.read(1024)
    is_named_as_document = _DOCUMENT.search(path) is not None
    if head.startswith(b"PK\x03\x04"):
        return _office_labels(file)
    if head.startswith(b"%PDF-") or (is_named_as_document and b"%PDF-" in head):
        if size > PDF_BYTES:
            raise Unreadable(f"it is a PDF of more than {PDF_BYTES // MB} MB")
        return _pdf_labels(file)
    if head.startswith((_COMPOUND_FILE, b".pfile")):
        raise Unreadable("it is encrypted, or in the Office format of before 2007")
    if is_named_as_document and not path.lower().endswith((".dot", ".pot")):  # Also Graphviz and gettext.
        raise Unreadable("its content is not what its name says")
    return []


class _ShortReads:
    """`zipfile` reads an archive's whole index at once, however large it claims to be."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if size > ZIP_INDEX_BYTES:
            raise Unreadable(f"its zip index is larger than {ZIP_INDEX_BYTES // MB} MB")
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def _office_labels(file: IO[bytes]) -> list[PurviewLabel]:
    with zipfile.ZipFile(_ShortReads(file)) as package:
        parts = {info.filename.lower(): info for info in package.infolist()}

        def read(name: str) -> Element | None:
            info = parts.get(name)
            if info is None:
                return None
            # Office uses no other method, and `zipfile` unpacks the others without a bound.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Unreadable("it is compressed in a way that Office does not use")
            with package.open(info) as part:
                return _parse(part.read(PART_BYTES + 1))

        related = {
            link.get("Type", "").rpartition("/")[2]: posixpath.normpath("/" + link.get("Target", "")).lstrip(
                "/"
            )
            for link in _children(read("_rels/.rels"))
        }
        custom = related.get("custom-properties") or related.get("customProperties") or "docProps/custom.xml"
        properties = _children(read(custom.lower()))
        label_list = read(related.get("classificationlabels", "docMetadata/LabelInfo.xml").lower())

    if label_list is not None and label_list.tag != _LABEL_LIST:
        raise Unreadable("its label list has an unknown format")
    older = _by_label((item.get("name", ""), "".join(item.itertext())) for item in properties)
    newer = [item for item in _children(label_list) if item.tag.endswith("}label")]
    labels = [
        PurviewLabel(label_id := normal(item.attrib["id"]), older.get(label_id, {}).get("name"))
        for item in newer
        if item.get("enabled") not in ("0", "false") and item.get("removed") not in ("1", "true")
    ]
    # The properties count only for an organisation that has no element in the list, not even a removed one.
    sites = {normal(item.attrib["siteId"]) for item in newer}
    return labels + _enabled(
        {key: fields for key, fields in older.items() if fields.get("siteid") not in sites}
    )


def _pdf_labels(file: IO[bytes]) -> list[PurviewLabel]:
    import pypdf

    with pypdf.apply_configuration(
        zlib_maximum_output_length=PDF_STREAM_BYTES,
        lzw_maximum_output_length=PDF_STREAM_BYTES,
        brotli_maximum_output_length=PDF_STREAM_BYTES,
        run_length_maximum_output_length=PDF_STREAM_BYTES,
        jbig2dec_binary=None,
    ):
        reader = pypdf.PdfReader(file)
        if reader.is_encrypted and not reader.decrypt(""):
            raise Unreadable("it is encrypted")
        information: Any = reader.metadata or {}
        pairs = [(key.lstrip("/"), str(information[key])) for key in information]
        if "/Metadata" in reader.root_object:
            pairs += _xmp_properties(_parse(reader.root_object["/Metadata"].get_data()))  # type: ignore[attr-defined]
        labels = _enabled(_by_label(pairs))
        # Purview's own encryption wraps the document in a plain PDF that only says so.
        if not labels and "/Collection" in reader.root_object:
            raise Unreadable("it is a wrapper around other documents")
        return labels


def _xmp_properties(packet: Element) -> Iterator[tuple[str, str]]:
    for element in packet.iter():
        for name, value in ((element.tag, element.text or ""), *element.attrib.items()):
            yield name.rpartition("}")[2], value


def _parse(xml: bytes) -> Element:
    if len(xml) > PART_BYTES:
        raise Unreadable(f"its metadata is larger than {PART_BYTES // MB} MB")
    return fromstring(xml, forbid_dtd=True)


def _children(element: Element | None) -> list[Element]:
    return [] if element is None else list(element)


def _by_label(properties: Iterable[tuple[str, str]]) -> dict[str, dict[str, str]]:
    labels: dict[str, dict[str, str]] = {}
    for name, value in properties:
        if match := _PROPERTY.match(name):
            labels.setdefault(normal(match[1]), {}).setdefault(match[2].lower(), normal(value))
    return labels


def _enabled(labels: dict[str, dict[str, str]]) -> list[PurviewLabel]:
    return [
        PurviewLabel(label_id, fields.get("name"))
        for label_id, fields in labels.items()
        if fields.get("enabled") not in ("false", "0")
    ]
