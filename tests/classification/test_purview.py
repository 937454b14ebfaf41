import io
import os
import zipfile

import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, NameObject

from tests.support.governed import Governed
from tipstaff._classification import purview

SECRET_ID = "2096f6a2-d2f7-48be-b329-b73aaa526e5d"
OTHER_ID = "11111111-2222-3333-4444-555555555555"
SITE, OTHER_SITE = "cb46c030-1825-4e81-a295-151c039dbf02", "99999999-1825-4e81-a295-151c039dbf02"
BY_ID = f"labels: {{secret: {{purview: '{{{SECRET_ID.upper()}}}', action: block}}}}"
BY_NAME = "labels: {secret: {purview: [highly confidential], action: block}}"


def pairs(label=SECRET_ID, enabled="true", name="Highly Confidential"):
    fields = {"Enabled": enabled, "Name": name, "SiteId": SITE}
    return {f"MSIP_Label_{label}_{field}": value for field, value in fields.items()}


def properties(**label):
    items = "".join(
        f'<property name="{name}"><vt:lpwstr>{value}</vt:lpwstr></property>'
        for name, value in pairs(**label).items()
    )
    base = "http://schemas.openxmlformats.org/officeDocument/2006"
    return (
        f'<Properties xmlns="{base}/custom-properties" xmlns:vt="{base}/docPropsVTypes">{items}</Properties>'
    )


def label_list(label=SECRET_ID, site=SITE, removed=0):
    return (
        '<clbl:labelList xmlns:clbl="http://schemas.microsoft.com/office/2020/mipLabelMetadata">'
        f'<clbl:label id="{{{label}}}" enabled="{1 - removed}" method="Standard" siteId="{{{site}}}"'
        f' removed="{removed}"/></clbl:labelList>'
    )


def office(custom=None, info=None, method=zipfile.ZIP_DEFLATED, more=()):
    parts = {"word/document.xml": "<a/>", "docProps/custom.xml": custom, "docMetadata/LabelInfo.xml": info}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as package:
        for name, content in {**parts, **dict(more)}.items():
            if content is not None:
                package.writestr(name, content)
    return file.getvalue()


def pdf(information=(), xmp=None, password=None):
    writer = pypdf.PdfWriter()
    writer.add_blank_page(10, 10)
    writer.add_metadata({f"/{name}": value for name, value in dict(information).items()})
    if xmp:
        stream = DecodedStreamObject()
        stream.set_data(xmp.encode())
        writer.root_object[NameObject("/Metadata")] = writer._add_object(stream.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def xmp(attributes="", elements=""):
    return (
        '<?xpacket begin=""?><x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:pdfx="http://ns.adobe.com/pdfx/1.3/">'
        f'<Description {attributes}>{elements}</Description></x:xmpmeta><?xpacket end="w"?>'
    )


MOVED = (
    '<Relationships><Relationship Id="r" Target="/Meta/L.xml" Type='
    '"http://schemas.microsoft.com/office/2020/02/relationships/classificationlabels"/></Relationships>'
)
ENTITIES = '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><a>&d;</a>'
LABELLED, UNLABELLED, IN_DOUBT = "deny label", "allow", "ask label"

FILES = {
    "properties": (lambda: office(properties()), LABELLED),
    "properties in UTF-16": (lambda: office(properties().encode("utf-16")), LABELLED),
    "label list": (lambda: office(info=label_list()), LABELLED),
    "label list elsewhere": (
        lambda: office(more={"_rels/.rels": MOVED, "meta/l.xml": label_list()}),
        LABELLED,
    ),
    "another organisation's list": (lambda: office(properties(), label_list(OTHER_ID, OTHER_SITE)), LABELLED),
    "replaced in the list": (lambda: office(properties(), label_list(OTHER_ID)), UNLABELLED),
    "removed in the list": (lambda: office(properties(), label_list(SITE, removed=1)), UNLABELLED),
    "disabled": (lambda: office(properties(enabled="False")), UNLABELLED),
    "a label that is not mapped": (lambda: office(properties(label=OTHER_ID)), UNLABELLED),
    "no label": (office, UNLABELLED),
    "empty": (bytes, UNLABELLED),
    "pdf information": (lambda: pdf(pairs()), LABELLED),
    "pdf that opens with no password": (lambda: pdf(pairs(), password=""), LABELLED),
    "xmp elements": (
        lambda: pdf(xmp=xmp(elements="".join(f"<pdfx:{k}>{v}</pdfx:{k}>" for k, v in pairs().items()))),
        LABELLED,
    ),
    "xmp attributes": (
        lambda: pdf(xmp=xmp(" ".join(f'pdfx:{k}="{v}"' for k, v in pairs().items()))),
        LABELLED,
    ),
    "plain pdf": (lambda: pdf(xmp=xmp()), UNLABELLED),
    "encrypted pdf": (lambda: pdf(password="open"), IN_DOUBT),
    "cut pdf": (lambda: pdf(pairs())[:100], IN_DOUBT),
    "pdf bomb": (lambda: pdf(xmp=xmp(elements=" " * 9_000_000)), IN_DOUBT),
    "xmp entities": (lambda: pdf(xmp=ENTITIES), IN_DOUBT),
    "encrypted office file": (lambda: bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), IN_DOUBT),
    "cut zip": (lambda: office(properties())[:-30], IN_DOUBT),
    "zip bomb": (lambda: office("<a>" + " " * 9_000_000 + "</a>"), IN_DOUBT),
    "other compression": (lambda: office(properties(label=OTHER_ID), method=zipfile.ZIP_BZIP2), IN_DOUBT),
    "xml entities": (lambda: office(ENTITIES), IN_DOUBT),
    "broken xml": (lambda: office(info="<a"), IN_DOUBT),
    "unknown list": (lambda: office(info="<a/>"), IN_DOUBT),
}


@pytest.mark.parametrize(("make", "expected"), FILES.values(), ids=FILES)
def test_the_label_is_read_from_the_file_whatever_its_name(app, make, expected):
    (app / "renamed.bin").write_bytes(make())
    assert Governed(app, BY_ID).verdict("read_file", file_path="renamed.bin") == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (office(properties()), LABELLED),
        (office(properties(), label_list()), LABELLED),
        (pdf(pairs()), LABELLED),
        (office(properties(name="General")), UNLABELLED),
        (office(info=label_list()), IN_DOUBT),
        (b"not a document", IN_DOUBT),
    ],
    ids=range(6),
)
def test_a_name_can_only_be_matched_where_the_file_stores_it(app, content, expected):
    (app / "a.docx").write_bytes(content)
    assert Governed(app, BY_NAME).verdict("run", cmd="unzip -p a.docx") == expected


def test_a_relabelled_file_governs_the_next_call(app):
    agent = Governed(app, BY_ID)
    assert agent.verdict("read_file", file_path="a.docx") == UNLABELLED
    (app / "a.docx").write_bytes(office(properties()))
    assert agent.verdict("read_file", file_path="a.docx") == LABELLED


def test_a_folder_operation_meets_a_document_inside(app):
    (app / "team/deep").mkdir(parents=True)
    (app / "team/~$a.docx").write_text("lock")
    agent = Governed(app, BY_ID)
    assert agent.verdict("run", cmd="zip -r out.zip team") == UNLABELLED
    (app / "team/deep/a.XLSX").write_bytes(office(info=label_list()))
    assert agent.verdict("run", cmd="zip -r out.zip team") == LABELLED
    assert agent.verdict("run", cmd="ls team") == UNLABELLED


@pytest.mark.parametrize("limit", ["FOLDER_ENTRIES", "FOLDER_DOCUMENTS", "ZIP_INDEX_BYTES", "PDF_BYTES"])
def test_past_a_limit_the_label_is_in_doubt(app, monkeypatch, limit):
    (app / "team").mkdir()
    (app / "team/a.docx").write_bytes(office())
    (app / "team/b.pdf").write_bytes(pdf())
    monkeypatch.setattr(purview, limit, 1)
    assert Governed(app, BY_ID).verdict("run", cmd="grep -r x team") == IN_DOUBT


def test_a_pipe_is_not_opened(app):
    os.mkfifo(app / "pipe.pdf")
    assert Governed(app, BY_ID).verdict("read_file", file_path="pipe.pdf") == UNLABELLED
