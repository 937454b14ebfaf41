import pytest

from tipstaff.integration import bind_schema

SCHEMA = {
    "type": "object",
    "$defs": {
        "Item": {"properties": {"count": {"type": "integer", "default": 9}, "next": {"$ref": "#/$defs/Item"}}}
    },
    "properties": {
        "amount": {"type": "number"},
        "force": {"type": "boolean"},
        "id": {"type": "string"},
        "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": None},
        "items": {"type": "array", "items": {"$ref": "#/$defs/Item"}},
    },
}


@pytest.mark.parametrize(
    ("given", "bound"),
    [
        ({}, {}),
        ({"amount": " 500.5", "id": "007", "other": "1"}, {"amount": 500.5, "id": "007", "other": "1"}),
        ({"amount": "lots", "limit": "7.0"}, {"amount": "lots", "limit": 7}),
        ({"force": "No"}, {"force": False}),
        ({"force": 1, "limit": "null"}, {"force": True, "limit": None}),
        ({"items": '[{"next": {"count": "2"}}]'}, {"items": [{"next": {"count": 2}, "count": 9}]}),
        ({"items": "[broken"}, {"items": "[broken"}),
    ],
)
def test_arguments_get_the_types_and_defaults_that_the_server_would_give_them(given, bound):
    assert repr(bind_schema(given, SCHEMA)) == repr(bound)
