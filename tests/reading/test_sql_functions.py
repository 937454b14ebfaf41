"""Pragmas and functions under `sql: read`, checked against real databases."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from tipstaff import Governor, PolicyError, Profile
from tipstaff._reading.reading import Reading
from tipstaff._reading.sql_functions import HARMLESS, PRAGMAS, check_harmless

RULES = [{"allow": "run_sql", "when": {"sql": {"sql": "read"}}}]


def reader(**policy):
    governor = Governor.from_dict({"rules": RULES, **policy})
    return lambda sql, tool="run_sql": governor.check(tool, {"sql": sql}).verdict == "allow"


@pytest.mark.parametrize(
    "sql",
    [
        "PRAGMA user_version;",
        "pragma main.journal_mode",
        'PRAGMA table_info("order items")',
        "PRAGMA index_list = t",
        "PRAGMA integrity_check(10)",
        "select * from pragma_foreign_key_list('t')",
        "SELECT ST_AsText(place), public.ST_X(ST_Centroid(place)) FROM depots",
        "select 1 from t where ST_DWithin(a::geography, ST_SetSRID(ST_MakePoint(1, 2), 4326)::geography, 9)",
        "select ntile(4) over (order by a), regr_slope(a, b), percentile_cont(0.5) within group (order by a)",
        "select jsonb_path_exists(a, 'x'), justify_days(b), tstzrange(c, d), pg_catalog.age(c) from t",
    ],
)
def test_what_only_looks_is_a_read(sql):
    assert reader()(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "PRAGMA user_version = 4",
        "PRAGMA user_version(4)",
        "PRAGMA user_version; PRAGMA journal_mode('off')",
        "PRAGMA optimize",
        "explain pragma query_only = 0",
        "explain query plan pragma query_only(0)",
        "select * from pragma_optimize",
        "select * from main.'pragma_optimize'",
        "select * from pragma_optimize(2)",
        "select AddGeometryColumn('t', 'g', 4326, 'POINT', 2)",
        "select ST_CreateOverview('t', 'r', 2)",
        "select * from ST_Read('a.shp')",
        "select ST_AsText(ST_Purge(a)) from t",
        "select mine.ST_AsText(a) from t",
        "select * from mine.json_each(1)",
        "select * from mine.lower(1)",
    ],
)
def test_what_may_do_more_is_not(sql):
    assert not reader()(sql)


def test_no_pragma_that_is_a_read_changes_a_real_database_or_its_settings(tmp_path):
    reads, path = reader(), tmp_path / "a.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("create table t (a); create index i on t (a); insert into t values (1)")
        database.execute("select * from t where a = 1")  # This gives `optimize` something to do.
        names = [name for (name,) in database.execute("pragma pragma_list")]

        def state():
            settings = [name for name in PRAGMAS if not name.endswith("_list")]
            return path.read_bytes(), [database.execute(f"pragma {name}").fetchall() for name in settings]

        forms = ("pragma {}", "pragma {}(t)", "pragma {} = t", "explain pragma {} = 1", "pragma {}(1)")
        allowed = [sql for name in names for form in forms if reads(sql := form.format(name))]
        before = state()
        for sql in allowed:
            try:
                database.execute(sql).fetchall()
            except sqlite3.OperationalError as error:
                assert "no such table" in str(error)
        assert state() == before
    assert len(allowed) > 60


def test_postgresql_calls_no_harmless_function_volatile_but_clocks_and_sizes(postgres_url):
    with psycopg.connect(postgres_url) as database:
        volatile = {
            name for (name,) in database.execute("select proname from pg_proc where provolatile = 'v'")
        }
    assert {name for name in volatile & HARMLESS if not name.endswith("_size")} == {
        "clock_timestamp",
        "timeofday",
    }


def test_no_function_is_listed_as_both_harmless_and_harmful():
    assert [check_harmless(name) for name in HARMLESS] == [None] * len(HARMLESS)


def test_the_functions_that_put_sql_in_doubt_are_named():
    reading = Reading({}, Profile(harmless_functions="Known"), root="/")
    sql = "select Score(a), known(b), lower(c), score(d) from a.b.f(1); select stats.known(1)"
    assert sorted(reading.unknown_functions(sql)) == ["a.b.f", "score", "stats.known"]
    assert reading.statements(sql) is None


def test_a_policy_declares_functions_harmless_for_the_tools_that_it_names():
    rules = [{"allow": ["run_sql(read)", "other_sql(read)"]}]
    reads = reader(rules=rules, tools={"run_*": {"harmless_functions": ["my_score", "stats.rank"]}})
    assert reads("select MY_SCORE(a), stats.rank(b) from t")
    assert not reads("select my_score(a) from t", "other_sql")
    assert not reads("select other.my_score(a) from t")
    assert not reads("select my_score(nextval('s'))")
    assert not reads("delete from t where my_score(a)")


@pytest.mark.parametrize(
    "name", ["nextval", "pg_catalog.PG_READ_FILE", "dblink_exec", "ST_Read", "st_*", "f()"]
)
def test_a_harmful_function_or_a_glob_is_refused_at_load(name):
    with pytest.raises(PolicyError, match="harmless_functions") as error:
        reader(tools={"run_sql": {"harmless_functions": [name]}})
    assert repr(name) in str(error.value)
