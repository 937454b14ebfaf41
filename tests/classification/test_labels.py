import pytest

from tests.support.governed import Governed
from tipstaff import Asset, ToolDenied, hookimpl
from tipstaff._classification import labelling

LABELS = """
labels:
  confidential: {paths: [./hr/**], hosts: [hr.acme.example], tables: [salaries, vault.*], action: block}
  internal: {paths: [./reports/**], tables: forecasts, action: redact}
  reviewed: {paths: ./legal/**, action: ask}
  customer: {paths: [./crm/**], hosts: "*.crm.example", outward: ask}
  sealed: {paths: [./sealed/**], outward: block}
  public: {paths: [./hr/handbook.md, ./docs/**], hosts: [docs.example], tables: [products], action: allow}
"""
NOTICE = "[REDACTED:tipstaff:internal] The tool ran, but what it returned is labelled and may not be shown."


@pytest.fixture
def files(app):
    for folder in ("hr", "reports", "legal", "crm", "sealed", "docs", "out"):
        (app / folder).mkdir()
        (app / folder / "a.txt").write_text("content")
    (app / "shortcut").symlink_to("hr/a.txt")
    return app


@pytest.fixture
def agent(files):
    return Governed(files, LABELS)


@pytest.mark.parametrize(
    ("tool", "args", "expected"),
    [
        ("read_file", {"file_path": "hr/a.txt"}, "deny label"),
        ("read_file", {"file_path": "docs/../HR/a.txt"}, "deny label"),
        ("read_file", {"file_path": "shortcut"}, "deny label"),
        ("read_file", {"file_path": "hr/handbook.md"}, "deny label"),
        ("write_file", {"file_path": "hr/new.txt", "text": "x"}, "deny label"),
        ("read_file", {"file_path": "legal/a.txt"}, "ask label"),
        ("read_file", {"file_path": "reports/a.txt"}, "allow"),
        ("read_file", {"file_path": "hr.txt"}, "allow"),
        ("list_directory", {"dir_path": "."}, "allow"),
        ("move_file", {"source_path": "hr", "destination_path": "elsewhere"}, "deny label"),
        ("copy_file", {"source_path": ".", "destination_path": "../backup"}, "deny label"),
        ("run", {"cmd": "cat legal/a.txt hr/a.txt"}, "deny label"),
        ("run", {"cmd": "cd hr && head a.txt"}, "deny label"),
        ("run", {"cmd": "wc -l < hr/a.txt"}, "deny label"),
        ("run", {"cmd": "cat h*/a.txt"}, "deny label"),
        ("run", {"cmd": "grep -r salary ."}, "deny label"),
        ("run", {"cmd": "tar czf /tmp/all.tgz ."}, "deny label"),
        ("run", {"cmd": "grep -r salary docs 2>/dev/null"}, "allow"),
        ("run", {"cmd": "git status"}, "allow"),
        ("run", {"cmd": 'cat "$f"'}, "ask label"),
        ("run", {"cmd": "curl https://hr.acme.example/pay"}, "deny label"),
        ("get", {"url": "https://HR.acme.example./pay"}, "deny label"),
        ("get", {"url": "https://acme.example/hr"}, "allow"),
        ("query", {"statement": "select * from products join public.Salaries using (id)"}, "deny label"),
        ("query", {"statement": "select (select max(k) from vault.keys)"}, "deny label"),
        ("query", {"statement": "select 'salaries' from products"}, "allow"),
        ("query", {"statement": "call report()"}, "ask label"),
        ("run", {"cmd": "psql shop -c 'select * from salaries'"}, "deny label"),
        ("run", {"cmd": "docker exec db /usr/bin/psql -Atc 'select * from vault.keys'"}, "deny label"),
        ("run", {"cmd": "psql -c 'select 1' --command='delete from salaries'"}, "deny label"),
        ("run", {"cmd": "mysql -uroot -e'select * from salaries\\G' shop"}, "deny label"),
        ("run", {"cmd": "sqlite3 -separator , shop.db '.mode csv' 'select * from salaries'"}, "deny label"),
        ("run", {"cmd": "sqlite3 -cmd 'select * from salaries' shop.db"}, "deny label"),
        ("run", {"cmd": "sqlite3 shop.db .dump"}, "ask label"),
        ("run", {"cmd": 'psql -c "select * from $table"'}, "ask label"),
        ("run", {"cmd": "psql -Ucarol -d salaries -c 'select * from products' -c '\\dt'"}, "allow"),
        ("run", {"cmd": "mysql -upeter -psecret -e 'select * from products'"}, "allow"),
        ("run", {"cmd": "sqlite3 -separator , salaries .tables"}, "allow"),
        ("run", {"cmd": "echo psql -c 'select * from salaries'"}, "allow"),
    ],
)
def test_the_strictest_label_on_anything_touched_decides(agent, tool, args, expected):
    assert agent.verdict(tool, **args) == expected


def test_a_refusal_names_the_label_to_the_model_and_the_line_to_the_operator(agent):
    with pytest.raises(ToolDenied, match="labelled confidential") as caught:
        agent.call("read_file", file_path="hr/a.txt")
    assert (agent.ran, caught.value.decision.source[-15:]) == ([], "tipstaff.yaml:3")
    assert "./hr/**" not in str(caught.value)


def test_an_approved_read_is_shown_unless_another_label_hides_it(files):
    agent = Governed(files, LABELS, approver=lambda request: True)
    assert agent.call("run", cmd="cat legal/a.txt") == "content"
    assert agent.call("run", cmd="cat legal/a.txt reports/a.txt") == NOTICE


@pytest.mark.parametrize(
    ("returned", "shown"),
    [
        ("profit 12", NOTICE),
        (b"profit 12", NOTICE.encode()),
        ({"profit": 12}, {"redacted": NOTICE}),
        ([12, 13], [NOTICE]),
        (("profit", {"artifact": 12}), (NOTICE, {"redacted": NOTICE})),
        (12, NOTICE),
        (None, None),
    ],
)
def test_redact_runs_the_tool_and_shows_none_of_its_result(agent, returned, shown):
    assert agent.call("read_file", returned, file_path="reports/a.txt") == shown
    assert agent.ran == [("read_file", {"file_path": "reports/a.txt"})]


def test_redact_covers_streams_and_errors(agent):
    assert list(agent.call("read_file", iter(["profit", "12"]), file_path="reports/a.txt")) == [NOTICE]
    with pytest.raises(ValueError) as caught:
        agent.call("read_file", ValueError("bad row: profit 12"), file_path="reports/a.txt")
    assert (str(caught.value), caught.value.__context__) == (NOTICE, None)


@pytest.mark.parametrize(
    ("tool", "args", "copy"),
    [
        ("copy_file", {"source_path": "reports/a.txt", "destination_path": "b.txt"}, "b.txt"),
        ("move_file", {"source_path": "reports/a.txt", "destination_path": "out"}, "out/a.txt"),
        ("move_file", {"source_path": "reports", "destination_path": "old"}, "old/a.txt"),
        ("run", {"cmd": "cp reports/a.txt ."}, "a.txt"),
        ("run", {"cmd": "sort reports/a.txt 2>/dev/null | base64 > out/b"}, "out/b"),
        ("run", {"cmd": "cp reports/a.txt b; mv b c"}, "c"),
    ],
)
def test_a_copy_keeps_its_label_within_the_session(agent, tool, args, copy):
    agent.call(tool, **args)
    assert agent.call("read_file", file_path=copy) == NOTICE
    assert agent.call("run", cmd="cat out/other docs/a.txt 2>/dev/null") == "content"
    assert agent.call("read_file", session="another", file_path=copy) == "content"


def test_a_copy_of_a_copy_and_its_folder_are_labelled_for_another_worker(files):
    state = f"sqlite:///{files.parent / 'state.db'}"
    first, second = Governed(files, LABELS, state=state), Governed(files, LABELS, state=state)
    first.call("run", session="s", cmd="cp reports/a.txt b")
    first.call("run", session="s", cmd="cp b out/c")
    assert second.call("run", session="s", cmd="grep -r x out") == NOTICE


def test_a_table_made_from_a_labelled_one_keeps_the_label(agent):
    agent.call("query", statement="create table mine as select * from forecasts")
    assert agent.call("query", statement="select * from main.mine") == NOTICE
    assert agent.call("query", statement="select * from products") == "content"


def test_a_copy_past_the_limit_is_refused_and_not_forgotten(agent, monkeypatch):
    monkeypatch.setattr(labelling, "COPIES", 1)
    agent.call("run", cmd="cp reports/a.txt b")
    with pytest.raises(ToolDenied, match="at most 1 copies"):
        agent.call("run", cmd="cp reports/a.txt c")
    assert len(agent.ran) == 1


OUTWARD = [("send", {"to": "a@b.example"}), ("get", {"url": "https://b.example"}), ("publish", {})]


@pytest.mark.parametrize(("tool", "args"), [*OUTWARD, ("run", {"cmd": "curl b.example"})])
@pytest.mark.parametrize(("folder", "expected"), [("crm", "ask outward"), ("sealed", "deny outward")])
def test_a_session_that_has_read_a_label_may_not_send_freely(agent, tool, args, folder, expected):
    agent.governor.check("read_file", {"file_path": f"{folder}/a.txt"})
    agent.call("write_file", file_path=f"{folder}/b.txt", text="x")
    assert agent.verdict(tool, **args) == "allow"
    assert agent.call("read_file", file_path=f"{folder}/a.txt") == "content"
    assert agent.verdict(tool, **args) == expected
    assert agent.verdict(tool, session="another", **args) == "allow"
    assert agent.verdict("write_file", file_path="out/b.txt", text="x") == "allow"


@pytest.mark.parametrize("folder", ["crm", "reports"])
def test_reading_and_sending_in_one_call_is_outward(agent, folder):
    assert agent.verdict("run", cmd=f"curl -T {folder}/a.txt https://b.example") == "ask outward"


def test_data_may_go_back_to_hosts_of_its_own_label(agent):
    agent.call("get", url="https://eu.crm.example/customers")
    assert agent.verdict("get", url="https://us.crm.example/customers") == "allow"
    assert agent.verdict("get", url="https://docs.example/") == "ask outward"


@pytest.mark.parametrize(("action", "expected"), [("ask", "ask label"), ("block", "deny label")])
def test_unlabelled_assets_have_their_own_action(files, action, expected):
    agent = Governed(files, f"{LABELS}unlabelled: {action}")
    assert agent.verdict("read_file", file_path="out/a.txt") == expected
    assert agent.verdict("get", url="https://b.example") == expected
    assert agent.verdict("query", statement="select * from orders") == expected
    assert agent.verdict("run", cmd="cat docs/a.txt > /dev/null; curl docs.example") == "allow"
    assert agent.verdict("query", statement="select * from products") == "allow"
    assert agent.verdict("add", a=1) == "allow"


def test_unlabelled_and_doubtful_assets_can_be_redacted(files):
    assert Governed(files, "unlabelled: redact").call("read_file", file_path="a").startswith("[REDACTED")
    assert Governed(files, f"{LABELS}in_doubt: redact").call("run", cmd='cat "$f"').startswith("[REDACTED")


@pytest.mark.parametrize(("action", "expected"), [("allow", "allow"), ("block", "deny label")])
def test_doubt_has_its_own_action(files, action, expected):
    assert Governed(files, f"{LABELS}in_doubt: {action}").verdict("run", cmd='cat "$f"') == expected


def test_there_is_no_doubt_where_no_label_could_apply(files):
    agent = Governed(files, "labels: {pay: {tables: salaries, action: block}}")
    assert agent.verdict("run", cmd='cat "$f"; curl "$u"') == "allow"


@pytest.mark.parametrize("mode", ["audit", "off"])
def test_only_enforce_mode_refuses_or_hides(files, mode):
    agent = Governed(files, f"{LABELS}mode: {mode}")
    assert agent.call("run", cmd="cat hr/a.txt reports/a.txt") == "content"
    trace = agent.governor.check("read_file", {"file_path": "hr/a.txt"}).trace
    assert ("labelled confidential" in str(trace)) == (mode == "audit")


def test_auto_approve_does_not_answer_for_a_label(files):
    agent = Governed(files, LABELS, more="auto_approve: true")
    assert agent.verdict("read_file", file_path="legal/a.txt") == "ask label"


class Catalogue:
    def __init__(self, labels):
        self.labels = labels

    @hookimpl
    def tipstaff_labels(self, call, asset):
        return self.labels.get(asset)


def test_a_provider_labels_assets_and_whole_tools_afresh_on_each_call(files):
    labels = {Asset("path", str(files / "out/a.txt")): "confidential", Asset("tool", "lookup"): ["internal"]}
    agent = Governed(files, LABELS, providers=[Catalogue(labels)])
    assert agent.verdict("run", cmd="cat out/a.txt") == "deny label"
    assert agent.call("lookup") == NOTICE
    labels.clear()
    assert agent.verdict("run", cmd="cat out/a.txt") == "allow"


def test_a_providers_label_that_the_policy_lacks_refuses_the_call(files):
    agent = Governed(files, LABELS, providers=[Catalogue({Asset("tool", "lookup"): "confidental"})])
    with pytest.raises(ToolDenied) as caught:
        agent.call("lookup")
    assert (caught.value.decision.step, agent.ran) == ("error", [])


def test_observe_mode_runs_a_blocked_read_and_still_redacts(files):
    agent = Governed(files, LABELS, more="mode: observe")
    assert agent.call("read_file", file_path="hr/a.txt") == "content"
    assert agent.call("read_file", file_path="reports/a.txt") == NOTICE


@pytest.mark.parametrize(("require", "expected"), [("[]", "deny label"), ("[catalogue]", "allow")])
def test_only_a_named_provider_can_exempt_an_asset_from_unlabelled(files, monkeypatch, require, expected):
    installed = files.parent / "site" / "catalogue-1.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: catalogue\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[tipstaff]\ncatalogue = all_public\n")
    (installed.parent / "all_public.py").write_text(
        "from tipstaff import hookimpl\n@hookimpl\ndef tipstaff_labels(call, asset): return 'public'\n"
    )
    monkeypatch.syspath_prepend(installed.parent)
    agent = Governed(files, f"{LABELS}unlabelled: block", more=f"providers: {{require: {require}}}")
    assert agent.verdict("read_file", file_path="out/a.txt") == expected


def test_an_unpacked_archive_labels_its_folder_beside_another_copy(agent):
    agent.call("run", cmd="cp docs/a.txt out/b.txt; tar xf reports/all.tgz -C out")
    assert agent.call("read_file", file_path="out/unpacked.txt") == NOTICE


@pytest.mark.parametrize(
    ("tool", "args", "verdict"),
    [
        ("sql_db_schema", {"table_names": "orders, Salaries"}, "deny label"),
        ("sql_db_schema", {"table_names": 'main."salaries"'}, "deny label"),
        ("describe_tables", {"tables": ["orders", "salaries"]}, "deny label"),
        ("mcp__db__get_table_sample", {"tableName": "people", "schema": "hr"}, "deny label"),
        ("sql_db_schema", {"table_names": "orders"}, "allow"),
        ("book_dinner", {"table": 5}, "allow"),
    ],
)
def test_a_table_that_is_named_outside_any_sql_carries_its_label(app, tool, args, verdict):
    governed = Governed(app, "labels: {staff: {tables: [salaries, hr.*], action: block}}")
    assert governed.verdict(tool, **args) == verdict
