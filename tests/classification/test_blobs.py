"""A file in base64, in each form in which an MCP client or adapter hands on its content block."""

import base64
import json
from types import SimpleNamespace

import pytest

from tests.support.fake_secrets import GITHUB, SECRET
from tipstaff import Governor

FORMS = {
    "resource": lambda file: {"structuredContent": {"result": [{"resource": {"blob": file}}]}},
    "older": lambda file: [{"type": "blob", "data": file}],
    "langchain": lambda file: [{"type": "file", "base64": file}],
    "openai": lambda file: [{"type": "file", "file_data": file}],
    "object": lambda file: SimpleNamespace(blob=file),
    "json": lambda file: json.dumps({"content": [{"blob": file}, {"data": file, "type": "blob"}]}),
    "json in json": lambda file: json.dumps([json.dumps({"blob": file})]),
    "repr": lambda file: repr(SimpleNamespace(blob=file)),
    "long list": lambda file: [{"text": "a"}] * 200 + [{"blob": file}],
}


def encoded(words):
    return base64.b64encode(f"key: {words}".encode()).decode()


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_secret_in_the_file_is_replaced_and_a_clean_file_is_kept(form):
    @Governor.from_dict({"tier": "autonomous"}).tool
    def fetch(number: int):
        return results[number]

    results = form(encoded(GITHUB)), form(encoded("none"))
    assert fetch(0) == form(encoded(SECRET))
    assert fetch(1) is results[1]


@pytest.mark.parametrize(
    "head", ["data:text/plain;base64,", "data:;base64,", "DATA:text/csv;charset=utf-8;base64,"]
)
def test_a_file_in_a_data_uri_is_redacted(head):
    uri = head + base64.b64encode(f"login {GITHUB}".encode()).decode()
    [shown] = Governor.from_dict({"tier": "autonomous"}).call("export", lambda: [uri], {})
    assert base64.b64decode(shown.removeprefix(head)).decode() == f"login {SECRET}"
