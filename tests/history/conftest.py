from tests.support.postgres import postgres_server, postgres_url
from tests.support.stores import durable, durable_url, store

__all__ = ["durable", "durable_url", "postgres_server", "postgres_url", "store"]
