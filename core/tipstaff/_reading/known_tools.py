"""Profiles of well-known tools, by name. Each follows the tool's real schema."""

from collections.abc import Collection
from functools import reduce
from typing import NamedTuple

from tipstaff._reading.profile import Profile


class _Known(NamedTuple):
    names: str
    profile: Profile
    given: str | None = None
    """For a name that many tools share: an argument that tells this one from the rest."""


_LOOKS_UP = Profile(returns="untrusted", network=True)
_FETCHES = Profile(url="url", returns="untrusted")


def _sends(*recipients: str) -> Profile:
    return Profile(recipients=recipients, acts=True, network=True)


def _edits(path: str) -> Profile:
    """An edit shows the text around it, so it reads too."""
    return Profile(reads=path, writes=path)


def _moves(source: str, destination: str) -> Profile:
    return Profile(reads=source, writes=[source, destination], folders=source)


def _posts(url: str) -> Profile:
    return Profile(url=url, recipients=url, acts=True, returns="untrusted")


def _deletes(url: str) -> Profile:
    return Profile(url=url, targets=url, acts=True, returns="untrusted")


_CLAUDE_CODE = [
    _Known("Bash", Profile(command="command", persistent=True)),
    _Known("Monitor", Profile(command="command"), given="command"),
    _Known("Read", Profile(reads="file_path")),
    _Known("Write", Profile(writes="file_path")),
    _Known("Edit MultiEdit", _edits("file_path")),
    _Known("NotebookEdit", _edits("notebook_path")),
    _Known("Glob", Profile(reads="path")),
    _Known("Grep", Profile(reads="path", folders="path")),
    _Known("WebFetch", _FETCHES),
    _Known("WebSearch", _LOOKS_UP),
]

_LANGCHAIN = [
    _Known("read_file", Profile(reads="file_path")),
    _Known("write_file", Profile(writes="file_path")),
    _Known("file_delete", Profile(writes="file_path", folders="file_path")),
    _Known("copy_file", Profile(reads="source_path", writes="destination_path", folders="source_path")),
    _Known("move_file", _moves("source_path", "destination_path")),
    _Known("list_directory file_search", Profile(reads="dir_path")),
    _Known("terminal", Profile(command="commands")),
    _Known("shell", Profile(command="command", persistent=True), given="restart"),
    _Known("requests_get navigate_browser", _FETCHES),
    _Known("requests_post requests_put requests_patch", _posts("text.url")),
    _Known("requests_delete", _deletes("url")),
    _Known("click_element previous_webpage get_channelid_name_dict", Profile(network=True)),
    # These read the page that the browser already holds.
    _Known("extract_text extract_hyperlinks get_elements", Profile(returns="untrusted")),
    _Known("sql_db_query query_sql_db", Profile(sql="query")),
    _Known("send_gmail_message create_gmail_draft send_email create_email_draft", _sends("to", "cc", "bcc")),
    _Known("send_event", _sends("attendees")),
    _Known("search_gmail get_gmail_message get_gmail_thread messages_search events_search", _LOOKS_UP),
    _Known("send_message schedule_message", _sends("channel"), given="channel"),
    _Known("get_messages", _LOOKS_UP, given="channel_id"),
    _Known(
        "arxiv asknews_search bing_search bing_search_results_json brave_search duckduckgo_results_json "
        "duckduckgo_search google_serper google_serper_results_json jina_search mojeek_search reddit_search "
        "searchapi searchapi_results_json searx_search searx_search_results stack_exchange tavily_answer "
        "tavily_search tavily_search_results_json wikipedia you_search dataforseo_api_search "
        "dataforseo_results_json golden_query google_finance google_jobs google_lens google_scholar "
        "google_search_results_json google_trends googlebooks merriam_webster metaphor_search_results_json "
        "open_weather_map pub_med semanticscholar wikidata wolfram_alpha yahoo_finance_news youtube_search",
        _LOOKS_UP,
    ),
]

_LLAMAINDEX = [
    _Known("get_request", Profile(url="url_template", returns="untrusted"), given="url_template"),
    _Known("post_request put_request patch_request", _posts("url_template"), given="url_template"),
    _Known("delete_request", _deletes("url_template"), given="url_template"),
    # The database, Wikipedia, Slack, Google Calendar and Gmail specs all name a tool `load_data`.
    _Known("load_data", Profile(sql="query"), given="query"),
    _Known("load_data", _LOOKS_UP, given="page"),
    _Known("load_data", _LOOKS_UP, given="channel_ids"),
    _Known("load_data", _LOOKS_UP, given="number_of_results"),
    _Known("search_messages get_draft", _LOOKS_UP),
    _Known("create_draft update_draft", _sends("to"), given="to"),
    _Known("send_draft", _sends(), given="draft_id"),
    _Known("create_event", _sends("attendees"), given="attendees"),
    _Known("send_message", _sends("channel_id"), given="channel_id"),
    _Known("google_search agoogle_search duckduckgo_instant_search duckduckgo_full_search", _LOOKS_UP),
    _Known("search_data", _LOOKS_UP, given="lang"),
    _Known("search", _LOOKS_UP, given="max_results"),
    _Known("extract tavily_extract", Profile(url="urls", returns="untrusted"), given="urls"),
]

_AUTOGEN = [
    _Known("open_path", Profile(reads="path")),
    _Known("visit_url", _FETCHES),
    _Known("web_search", _LOOKS_UP),
]

_MCP_SERVERS = [
    _Known("read_file read_text_file read_media_file get_file_info", Profile(reads="path")),
    _Known("list_directory list_directory_with_sizes directory_tree", Profile(reads="path")),
    _Known("search_files", Profile(reads="path"), given="path"),
    _Known("read_multiple_files", Profile(reads="paths")),
    _Known("write_file create_directory", Profile(writes="path")),
    _Known("edit_file", _edits("path")),
    _Known("move_file", _moves("source", "destination")),
    _Known("fetch", _FETCHES, given="url"),
    _Known("brave_web_search brave_local_search", _LOOKS_UP),
    _Known(
        "git_status git_diff git_diff_staged git_diff_unstaged git_log git_show git_branch",
        Profile(reads="repo_path", cwd="repo_path"),
        given="repo_path",
    ),
    _Known(
        "git_commit git_reset git_checkout git_create_branch",
        Profile(writes="repo_path", cwd="repo_path"),
        given="repo_path",
    ),
    _Known(
        "git_add",
        Profile(reads=["repo_path", "files"], writes="repo_path", cwd="repo_path"),
        given="repo_path",
    ),
]

_BY_NAME: dict[str, list[_Known]] = {}
for _known in (*_CLAUDE_CODE, *_LANGCHAIN, *_LLAMAINDEX, *_AUTOGEN, *_MCP_SERVERS):
    for _name in _known.names.lower().split():
        _BY_NAME.setdefault(_name, []).append(_known)


def known_profile(tool: str, arguments: Collection[str]) -> Profile | None:
    """With no arguments to go by, every tool of that name counts."""
    fitting = [
        known.profile
        for known in _BY_NAME.get(tool.lower(), ())
        if known.given is None or known.given in arguments or not arguments
    ]
    return reduce(Profile._merged, fitting) if fitting else None


def certain_profile(tool: str) -> Profile | None:
    """What is built in for this name whatever its arguments."""
    return known_profile(tool, ["any"])  # No tool is told from the rest by an argument of this name.
