"""Profiles of well-known tools, by name. Each follows the tool's real schema."""

from collections.abc import Collection, Iterable
from functools import reduce

from tipstaff._base.names import server_of
from tipstaff._reading.inference import infer
from tipstaff._reading.known import FETCHES, LOOKS_UP, Known, Origin, edits, moves
from tipstaff._reading.known_servers import SERVERS, unlisted_profile
from tipstaff._reading.profile import Profile

_NOT_SERVED = Origin()


def _sends(*recipients: str) -> Profile:
    return Profile(recipients=recipients, acts=True, network=True)


def _posts(url: str) -> Profile:
    return Profile(url=url, recipients=url, acts=True, returns="untrusted")


def _deletes(url: str) -> Profile:
    return Profile(url=url, targets=url, acts=True, returns="untrusted")


_CLAUDE_CODE = [
    Known("Bash", Profile(command="command", persistent=True)),
    Known("Monitor", Profile(command="command"), given="command"),
    Known("Monitor", Profile(url="ws.url", returns="untrusted"), needs="ws"),
    Known("Workflow", Profile(reads="scriptPath"), needs="scriptPath"),
    Known("ReadMcpResourceTool ReadMcpResourceDirTool", Profile(returns="untrusted")),
    Known("Read", Profile(reads="file_path")),
    Known("Write", Profile(writes="file_path")),
    Known("Edit MultiEdit", edits("file_path")),
    Known("NotebookRead", Profile(reads="notebook_path")),
    Known("NotebookEdit", edits("notebook_path")),
    Known("Glob", Profile(reads="path")),
    Known("LS", Profile(reads="path"), given="path"),
    Known("Grep", Profile(reads="path", folders="path")),
    Known("WebFetch", FETCHES),
    Known("WebSearch", LOOKS_UP),
]

_LANGCHAIN = [
    Known("read_file", Profile(reads="file_path")),
    Known("write_file", Profile(writes="file_path")),
    Known("edit_file", edits("file_path")),
    Known("glob_search", Profile(reads="path"), given="pattern"),
    Known("grep_search", Profile(reads="path", folders="path"), given="pattern"),
    Known("file_delete", Profile(writes="file_path", folders="file_path")),
    Known("copy_file", Profile(reads="source_path", writes="destination_path", folders="source_path")),
    Known("move_file", moves("source_path", "destination_path")),
    Known("list_directory file_search", Profile(reads="dir_path")),
    Known("terminal", Profile(command="commands")),
    Known("shell", Profile(command="command", persistent=True), given="restart"),
    Known("requests_get navigate_browser", FETCHES),
    Known("requests_post requests_put requests_patch", _posts("text.url")),
    Known("requests_delete", _deletes("url")),
    Known("click_element previous_webpage get_channelid_name_dict", Profile(network=True)),
    # These read the page that the browser already holds.
    Known("extract_text extract_hyperlinks get_elements", Profile(returns="untrusted")),
    Known("sql_db_query query_sql_db", Profile(sql="query")),
    Known("send_gmail_message create_gmail_draft send_email create_email_draft", _sends("to", "cc", "bcc")),
    Known("send_event", _sends("attendees")),
    Known("search_gmail get_gmail_message get_gmail_thread messages_search events_search", LOOKS_UP),
    Known("send_message schedule_message", _sends("channel"), given="channel"),
    Known("get_messages", LOOKS_UP, given="channel_id"),
    Known(
        "arxiv asknews_search bing_search bing_search_results_json brave_search duckduckgo_results_json "
        "duckduckgo_search google_serper google_serper_results_json jina_search mojeek_search reddit_search "
        "searchapi searchapi_results_json searx_search searx_search_results stack_exchange tavily_answer "
        "tavily_search tavily_search_results_json wikipedia you_search dataforseo_api_search "
        "dataforseo_results_json golden_query google_finance google_jobs google_lens google_scholar "
        "google_search_results_json google_trends googlebooks merriam_webster metaphor_search_results_json "
        "open_weather_map pub_med semanticscholar wikidata wolfram_alpha yahoo_finance_news youtube_search",
        LOOKS_UP,
    ),
]

_LLAMAINDEX = [
    Known("get_request", Profile(url="url_template", returns="untrusted"), given="url_template"),
    Known("post_request put_request patch_request", _posts("url_template"), given="url_template"),
    Known("delete_request", _deletes("url_template"), given="url_template"),
    # The database, Wikipedia, Slack, Google Calendar and Gmail specs all name a tool `load_data`.
    Known("load_data", Profile(sql="query"), given="query"),
    Known("load_data", LOOKS_UP, given="page"),
    Known("load_data", LOOKS_UP, given="channel_ids"),
    Known("load_data", LOOKS_UP, given="number_of_results"),
    Known("search_messages get_draft", LOOKS_UP),
    Known("create_draft update_draft", _sends("to"), given="to"),
    Known("send_draft", _sends(), given="draft_id"),
    Known("create_event", _sends("attendees"), given="attendees"),
    Known("send_message", _sends("channel_id"), given="channel_id"),
    Known("google_search agoogle_search duckduckgo_instant_search duckduckgo_full_search", LOOKS_UP),
    Known("search_data", LOOKS_UP, given="lang"),
    Known("search", LOOKS_UP, given="max_results"),
    Known("extract tavily_extract", Profile(url="urls", returns="untrusted"), given="urls"),
]

_AUTOGEN = [
    Known("open_path", Profile(reads="path")),
    Known("visit_url", FETCHES),
    Known("web_search", LOOKS_UP),
]

_BY_NAME: dict[str, list[Known]] = {}
for _known in (*_CLAUDE_CODE, *_LANGCHAIN, *_LLAMAINDEX, *_AUTOGEN, *SERVERS):
    for _name in _known.names.lower().split():
        _BY_NAME.setdefault(_name, []).append(_known)


def _fitting(tool: str, arguments: Collection[str], origin: Origin) -> list[Known]:
    return [known for known in _BY_NAME.get(tool.lower(), ()) if known.fits(arguments, origin)]


def known_profile(tool: str, arguments: Collection[str], origin: Origin = _NOT_SERVED) -> Profile | None:
    """All that is built in for the tools of this name which the call may be meant for."""
    fitting = [known.profile for known in _fitting(tool, arguments, origin)]
    if not fitting:
        return None
    profile = reduce(Profile._merged, fitting)
    if not set(profile.targets).isdisjoint(profile.writes):
        # Another server's tool may ignore `path`, and write where its own argument says.
        profile = profile._merged(Profile(targets=infer(tool, list(arguments)).writes))
    return profile


def origin_of(names: Iterable[str], own: Iterable[Profile]) -> Origin:
    """`names` are one tool's, and `own` the profiles that came with it."""
    return Origin(server_of(*map(str.lower, names)) or "", acts=any(each.acts for each in own))


def built_in(names: Collection[str], arguments: Collection[str], origin: Origin) -> Profile | None:
    """For the tool that has all of these bare names."""
    fitting = list(filter(None, (known_profile(name, arguments, origin) for name in names)))
    return reduce(Profile._merged, fitting) if fitting else unlisted_profile(names, origin)


def not_files(tool: str, arguments: Collection[str], origin: Origin) -> set[str]:
    """The arguments that inference must not take for local paths."""
    return {name for known in _fitting(tool, arguments, origin) for name in known.not_files.split()}


def certain_profile(tool: str) -> Profile | None:
    """What is built in for this name whatever its arguments."""
    return known_profile(tool, ["any"])  # No tool is told from the rest by an argument of this name.
