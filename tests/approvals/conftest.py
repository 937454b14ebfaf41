from tests.support.postgres import postgres_server, postgres_url
from tests.support.stores import durable_url

__all__ = ["durable_url", "postgres_server", "postgres_url"]
