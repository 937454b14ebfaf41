"""Fixtures that run a test once for each kind of store."""

import pytest

from tipstaff._state.opening import default_url, open_store


def _url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return "memory" if request.param == "memory" else default_url(tmp_path)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    store = open_store(_url(request, tmp_path))
    yield store
    store.close()


@pytest.fixture(params=["sqlite", "postgres"])
def durable_url(request, tmp_path):
    return _url(request, tmp_path)


@pytest.fixture
def durable(durable_url):
    store = open_store(durable_url)
    yield store
    store.close()
