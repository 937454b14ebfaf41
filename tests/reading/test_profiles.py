import json
import pickle

import pytest

from tests.support.recording import Tools
from tipstaff import Governor, PolicyError, Profile, hookimpl
from tipstaff._reading.choosing import Profiles
from tipstaff._reading.profile import tightening


def tools(providers=(), **policy):
    return Tools(
        Governor.from_dict({"tier": "autonomous", "denial_limit": None, **policy}, providers=providers)
    )


def profile_of(tool, arguments, **declared):
    return Profiles(declared).of(tool, dict.fromkeys(arguments.split()))


@pytest.mark.parametrize(
    ("tool", "arguments", "profile"),
    [
        ("run", "cmd description", Profile(command="cmd")),
        ("exec", "shellCommand cwd", Profile(command="shellCommand", cwd="cwd")),
        ("run_bash", "script", Profile(command="script")),
        ("say", "voice_command text body prompt script", Profile()),
        ("load_report", "file_name", Profile(reads="file_name")),
        ("show", "target_file", Profile(reads="target_file")),
        ("diff", "old_path new_path", Profile(reads=["old_path", "new_path"])),
        ("saveNote", "filePath content", Profile(writes="filePath")),
        ("search_and_replace", "path", Profile(reads="path", writes="path")),
        ("frobnicate", "path", Profile(reads="path", writes="path")),
        ("convert", "input_file output_file", Profile(reads="input_file", writes="output_file")),
        ("copy", "src dst", Profile(reads="src", writes="dst", folders="src")),
        ("rename_file", "source to", Profile(reads="source", writes=["source", "to"], folders="source")),
        ("remove", "target", Profile(reads="target", writes="target", folders="target")),
        ("book_flight", "source destination", Profile()),
        ("pick", "json_path xpath max_files file_id", Profile()),
        ("notify", "webhook_url to", Profile(url="webhook_url")),
        ("run_sql", "query", Profile(sql="query")),
        ("ask", "query sql", Profile(sql="sql")),
        ("search", "query", Profile()),
    ],
)
def test_a_profile_is_inferred_from_plain_names(tool, arguments, profile):
    assert profile_of(tool, arguments) == profile


RUN_SQL = """
    read_query write_query execute_query execute-query run_select_query runQuery query_database db_query
    query_sales_db execute_statement create_table BigQuery duckdb_query query_snowflake get_query_plan
"""


@pytest.mark.parametrize("tool", RUN_SQL.split())
@pytest.mark.parametrize("argument", ["query", "query_text", "statement"])
def test_the_query_of_a_tool_with_a_plain_name_is_sql(tool, argument):
    assert profile_of(tool, argument) == Profile(sql=argument)
    assert profile_of(tool, argument, **{tool: Profile()}) == Profile()


SEARCH = """
    query run get_query search_query search_database query_news query_docs query_vector_db
    run_graphql_query query_notion_database execute_search ask_database search_snowflake_docs
"""


@pytest.mark.parametrize("tool", SEARCH.split())
def test_the_query_of_a_search_is_not_sql(tool):
    assert profile_of(tool, "query") == Profile()


def test_a_plain_reader_may_read_what_no_tool_may_write(app):
    hook = {"path": ".git/hooks/pre-commit"}
    assert [tools().step(name, hook) for name in ("view_source", "save", "frobnicate")] == [
        "ran",
        "floor",
        "floor",
    ]


def test_a_declared_profile_replaces_inference(app):
    call = ("route", {"path": ".env"})
    assert [tools().step(*call), tools(tools={"route": None}).step(*call)] == ["floor", "ran"]


def test_a_declared_profile_only_adds_to_a_built_in_one():
    declared = Profile(reads="extra", returns="trusted")
    assert profile_of("WebFetch", "url", webfetch=declared) == Profile(
        reads="extra", url="url", returns="untrusted"
    )


@pytest.mark.parametrize("name", ["LOAD", "lo*", "mcp__files", "mcp__files__load", "mcp__*__load"])
def test_a_declaration_is_found_as_a_rule_would_be(app, name):
    assert tools(tools={name: {"reads": "src"}}).step("mcp__files__load", {"src": ".env"}) == "floor"


@pytest.mark.parametrize("argument", ["file_path", "path", "filename"])
def test_tools_that_share_a_name_share_its_rules(app, argument):
    governed = tools(tier="supervised", rules=[{"allow": "read_file(./docs/**)"}])
    assert [governed.step("read_file", {argument: path}) == "ran" for path in ("docs/a", "a")] == [
        True,
        False,
    ]


def test_a_second_spelling_of_the_path_is_no_decoy(app):
    governed = tools(tier="supervised", rules=[{"allow": "read_file(./docs/**)"}])
    governed.call("read_file", {"file_path": "docs/a", "path": "b"})
    assert governed.ran == []


@pytest.mark.parametrize("junk", [{"command": "ls"}, {"url": "https://a.example"}, {"sql": "select 1"}])
@pytest.mark.parametrize(
    ("rule", "args"),
    [
        ("Read(secret/**)", {"file_path": "secret/a"}),
        ("load(./secret/**)", {"path": "secret/a"}),
        ("load(secret/**)", {"path": "secret/a"}),
        ("run(./deploy.sh)", {"cmd": "./deploy.sh", "path": "a"}),
        ("WebFetch(b.example)", {"url": "https://b.example", "path": "a"}),
        ("sql_db_query(write)", {"query": "delete from t", "path": "a"}),
    ],
)
def test_a_junk_argument_does_not_change_what_a_specifier_means(app, rule, args, junk):
    assert tools(rules=[{"deny": rule}]).step(rule.partition("(")[0], junk | args) == "deny"


def test_a_specifier_that_says_its_kind_picks_among_inferred_arguments(app):
    args = {"url": "https://a.example", "path": "out/a"}
    rules = ["download(./out/**)", "download(domain:a.example)", "download(./in/**)"]
    ran = [
        tools(tier="supervised", rules=[{"allow": rule}]).step("download", args) == "ran" for rule in rules
    ]
    assert ran == [True, True, False]


def test_relative_paths_start_at_the_declared_root(app):
    governed = tools(
        tools={"load": {"reads": "src", "root": "./data"}}, rules=[{"deny": "load(./data/hr/**)"}]
    )
    assert [governed.step("load", {"src": path}) for path in ("hr/a", "../hr/a")] == ["deny", "ran"]


@pytest.mark.parametrize(("tool", "args"), [("load", {"path": "keys/a"}), ("run", {"cmd": "cat keys/a"})])
def test_a_guessed_working_folder_counts_but_cannot_hide_the_real_one(app, tool, args):
    (app / "sub").mkdir()

    def step(guarded, **policy):
        gates = {"add": [{"path": guarded, "access": "any", "verdict": "deny"}]}
        return tools(safety_gates=gates, **policy).step(tool, args | {"cwd": "sub"})

    declared = {"load": {"reads": "path", "cwd": "cwd"}, "run": {"command": "cmd", "cwd": "cwd"}}
    assert [step("./sub/keys/**"), step("./keys/**")] == ["floor", "floor"]
    assert [step("./sub/keys/**", tools=declared), step("./keys/**", tools=declared)] == ["floor", "ran"]


@pytest.mark.parametrize(
    ("declared", "from_the_start"), [({}, "floor"), ({"Bash": {"persistent": True}}, "ran")]
)
def test_a_shell_is_followed_from_call_to_call(app, declared, from_the_start):
    (app / "sub").mkdir()
    gates = {"add": [{"path": path, "access": "any", "verdict": "deny"} for path in ("./sub/a", "./b")]}
    governed = tools(safety_gates=gates, tools=declared)
    steps = [governed.step("Bash", {"command": line}) for line in ("cat a", "cd sub", "cat a", "cat b")]
    assert steps == ["ran", "ran", "floor", from_the_start]


@pytest.mark.parametrize(
    "args",
    [
        {"commands": ["ls", "cat .env"]},
        {"commands": ["f=.env", "cat $f"]},
        {"commands": ["ls # first", "cat .env"]},
        {"commands": ["echo '", "'; cat .env; echo '", "'"]},
        {"command": ["cat", ".env"]},
        {"argv": ["sh", "-c", "cat .env"]},
        {"command": "cat", "args": [".env"]},
        {"command": b"cat .env"},
    ],
)
def test_every_way_to_run_a_list_is_judged(app, args):
    assert tools().step("run", args) == "floor"


def test_a_url_is_found_inside_json_text(app):
    governed = tools(tier="supervised", rules=[{"allow": "requests_post(domain:a.example)"}])
    good = json.dumps({"url": "https://a.example/", "data": {}})
    twice = '{"url": "https://b.example/", "url": "https://a.example/"}'
    for text in (good, good.replace("a.ex", "b.ex"), twice, "[" * 100_000, "https://a.example/"):
        governed.call("requests_post", {"text": text})
    governed.call("requests_post", {"text": good.replace("a.ex", "b.ex"), "text.url": "https://a.example/"})
    assert governed.ran == [("requests_post", {"text": good})]


def test_a_nested_name_reaches_into_every_item(app):
    governed = tools(tools={"patch": {"writes": "edits.path"}})
    edits = [{"path": "a"}, {"path": ".git/hooks/pre-push"}]
    assert [governed.step("patch", {"edits": some}) for some in (edits[:1], edits)] == ["ran", "floor"]


def test_a_provider_adds_a_profile(app):
    class Provider:
        @hookimpl
        def tipstaff_profiles(self):
            return {"load": Profile(reads="key")}

    assert [tools(each).step("load", {"key": ".env"}) for each in ((), [Provider()])] == ["ran", "floor"]


def test_a_provider_that_is_not_named_can_only_tighten():
    records = {"id": "id", "name": "name", "target": "t"}
    loose = Profile(reads="a", root="/x", cwd="c", returns="trusted", trusted_fields="f", records=records)
    assert tightening(loose) == Profile(reads="a")


def test_a_profile_is_an_immutable_value():
    profile = Profile(reads="a", recipients=["to", "cc"], records={"id": "i", "name": "n", "target": "t"})
    assert {pickle.loads(pickle.dumps(profile))} == {profile}
    with pytest.raises(AttributeError):
        profile.acts = True


@pytest.mark.parametrize(
    "given", [{"returns": "yes"}, {"reads": 3}, {"reads": [""]}, {"acts": "no"}, {"records": {"id": "i"}}]
)
def test_a_wrong_profile_names_its_key(app, given):
    (key,) = given
    with pytest.raises(ValueError, match=key):
        Profile(**given)
    with pytest.raises(PolicyError, match=key):
        tools(tools={"t": given})


@pytest.mark.parametrize(
    ("given", "cause"), [({"read": "a"}, "did you mean 'reads'"), ({"folders": "a"}, "neither `reads` nor")]
)
def test_a_key_that_would_do_nothing_is_an_error(app, given, cause):
    with pytest.raises(PolicyError, match=cause):
        tools(tools={"t": given})
