"""Profiles of the tools of well-known MCP servers. Each follows the server's real schema."""

import re
from collections.abc import Iterable

from tipstaff._reading.known import FETCHES, LOOKS_UP, Known, Origin, edits, moves
from tipstaff._reading.profile import Profile

_ONLINE = Profile(network=True)
# No `targets`: whoever names a public repository has not agreed to publishing anything there.
_PUBLISHES = Profile(acts=True, network=True)
_INTERACTS = Profile(acts=True, network=True, returns="untrusted")


def _served(origin: Origin) -> bool:
    return bool(origin.server) or origin.acts


def _acting(origin: Origin) -> bool:
    return origin.acts


def _github(origin: Origin) -> bool:
    return "github" in origin.server or origin.server == "gh"


def _database(origin: Origin) -> bool:
    engines = "(?<!no)sql|postgres|maria|duck|clickhouse|bigquery|snowflake|supabase|neon|dbhub|toolbox"
    return bool(re.search(rf"{engines}|\A(?:db|database|pg)\Z", origin.server))


_FILESYSTEM = [
    Known("read_file read_text_file read_media_file get_file_info", Profile(reads="path")),
    Known("list_directory list_directory_with_sizes directory_tree", Profile(reads="path")),
    Known("search_files", Profile(reads="path"), given="path"),
    Known("read_multiple_files", Profile(reads="paths")),
    Known("write_file create_directory", Profile(writes="path")),
    Known("edit_file", edits("path")),
    Known("move_file", moves("source", "destination")),
]
FILESYSTEM_TOOLS = frozenset(name for known in _FILESYSTEM for name in known.names.split())

_REFERENCE = [
    *_FILESYSTEM,
    Known("fetch", FETCHES, given="url"),
    Known("brave_web_search brave_local_search", LOOKS_UP),
    Known("git_status git_log git_branch", Profile(reads="repo_path", cwd="repo_path"), given="repo_path"),
    Known(
        "git_diff git_diff_staged git_diff_unstaged git_show",
        Profile(reads="repo_path", folders="repo_path", cwd="repo_path"),
        given="repo_path",
    ),
    Known(
        "git_commit git_reset git_checkout git_create_branch",
        Profile(writes="repo_path", cwd="repo_path"),
        given="repo_path",
    ),
    Known("git_add", Profile(reads=["repo_path", "files"], writes="repo_path", cwd="repo_path"), "repo_path"),
    # A local tool of the same name and arguments does not act, so it gets no targets.
    Known("write_file edit_file create_directory", Profile(targets="path"), given="path", on=_served),
    Known("move_file", Profile(targets=["source", "destination"]), given="source", on=_served),
    Known("git_add", Profile(targets="files"), given="repo_path", on=_served),
    Known("git_checkout git_create_branch", Profile(targets="branch_name"), given="repo_path", on=_served),
    Known("git_commit git_reset", Profile(targets="repo_path"), given="repo_path", on=_served),
]

_GITHUB = [
    Known(
        "actions_get actions_list download_workflow_run_artifact find_duplicate get_code_quality_finding "
        "get_code_scanning_alert get_commit get_dependabot_alert get_discussion get_discussion_comments "
        "get_file_blame get_file_contents get_issue get_issue_comments get_job_logs get_label "
        "get_latest_release get_pull_request get_pull_request_comments get_pull_request_diff "
        "get_pull_request_files get_pull_request_review_comments get_pull_request_reviews "
        "get_pull_request_status get_release_by_tag get_repository_tree get_secret_scanning_alert get_tag "
        "get_workflow_run get_workflow_run_logs get_workflow_run_usage issue_read list_branches "
        "list_code_scanning_alerts list_commits list_dependabot_alerts list_issues list_label "
        "list_notifications list_pull_requests list_releases list_repository_collaborators "
        "list_repository_security_advisories list_secret_scanning_alerts list_sub_issues list_tags "
        "list_workflow_jobs list_workflow_run_artifacts list_workflow_runs list_workflows pull_request_read",
        LOOKS_UP,
        needs="owner repo",
        on=_github,
    ),
    Known(
        "actions_run_trigger add_comment_to_pending_review add_issue_comment add_issue_comment_reaction "
        "add_issue_reaction add_pull_request_review_comment add_pull_request_review_comment_reaction "
        "add_reply_to_pull_request_comment add_sub_issue assign_copilot_to_issue "
        "assign_copilot_to_issue_with_intent cancel_workflow_run create_and_submit_pull_request_review "
        "create_branch create_issue create_or_update_file create_pending_pull_request_review "
        "create_pull_request create_pull_request_review create_pull_request_with_copilot delete_file "
        "delete_pending_pull_request_review delete_repository delete_workflow_run_logs fork_repository "
        "issue_write label_write manage_repository_notification_subscription merge_pull_request "
        "pull_request_review_write push_files remove_sub_issue reprioritize_sub_issue request_copilot_review "
        "request_pull_request_reviewers rerun_failed_jobs rerun_workflow_run run_workflow set_issue_fields "
        "star_repository sub_issue_write submit_pending_pull_request_review unstar_repository "
        "update_issue_assignees update_issue_body update_issue_labels update_issue_milestone "
        "update_issue_state update_issue_title update_issue_type update_pull_request "
        "update_pull_request_body update_pull_request_branch update_pull_request_draft_state "
        "update_pull_request_state update_pull_request_title",
        _PUBLISHES,
        needs="owner repo",
        on=_github,
    ),
    Known("update_issue", _INTERACTS, needs="owner repo", on=_github),  # It returns the whole issue.
    Known(
        "get_project get_project_field get_project_item list_project_fields list_project_items list_projects",
        LOOKS_UP,
        needs="owner_type",
    ),
    Known("list_discussion_categories list_discussions ui_get", LOOKS_UP, needs="owner", on=_github),
    Known(
        "add_project_item delete_project_item update_project_item", _PUBLISHES, needs="owner_type", on=_github
    ),
    Known("projects_get projects_list", LOOKS_UP, needs="method", on=_github),
    Known("projects_write discussion_comment_write", _PUBLISHES, needs="method", on=_github),
    Known("custom_properties_read repository_ruleset_read", LOOKS_UP, needs="level", on=_github),
    Known("custom_properties_write create_repository_ruleset", _PUBLISHES, needs="level", on=_github),
    Known("search_issues search_pull_requests search_repositories", LOOKS_UP, needs="owner repo", on=_served),
    Known("get_notification_details", LOOKS_UP, needs="notificationID"),
    Known("manage_notification_subscription", _PUBLISHES, needs="notificationID", on=_github),
    Known(
        "dismiss_notification resolve_review_thread unresolve_review_thread",
        _PUBLISHES,
        needs="threadID",
        on=_github,
    ),
    Known("create_repository", _PUBLISHES, needs="name", on=_github),
    Known("get_gist list_gists get_global_security_advisory list_global_security_advisories", LOOKS_UP),
    Known("create_gist update_gist", _PUBLISHES),
    Known("get_me get_teams get_team_members list_issue_fields list_issue_types", _ONLINE, on=_github),
    Known(
        "add_comment_to_pending_review add_pull_request_review_comment create_gist create_or_update_file "
        "delete_file get_file_blame get_file_contents list_commits push_files update_gist",
        _ONLINE,
        on=_github,
        not_files="path files filename",
    ),
]

_PLAYWRIGHT = [
    Known("browser_navigate", FETCHES, given="url"),
    Known("browser_tabs", FETCHES, needs="url"),
    # The server says that these act, which would ask even about a page that the user named.
    Known("browser_navigate browser_tabs", Profile(recipients="url"), given="url", on=_acting),
    Known(
        "browser_annotate browser_console_messages browser_cookie_get browser_cookie_list browser_find "
        "browser_generate_locator browser_hover browser_localstorage_get browser_localstorage_list "
        "browser_mouse_move_xy browser_mouse_wheel browser_navigate_back browser_navigate_forward "
        "browser_network_request browser_network_requests browser_pdf_save browser_reload browser_resize "
        "browser_sessionstorage_get browser_sessionstorage_list browser_snapshot browser_tabs "
        "browser_take_screenshot browser_verify_element_visible browser_verify_list_visible "
        "browser_verify_text_visible browser_verify_value browser_wait_for browser_webmcp_list",
        LOOKS_UP,
    ),
    Known(
        "browser_check browser_click browser_cookie_clear browser_cookie_delete browser_cookie_set "
        "browser_drag browser_drop browser_evaluate browser_file_upload browser_fill_form "
        "browser_handle_dialog browser_keydown browser_keyup browser_localstorage_clear "
        "browser_localstorage_delete browser_localstorage_set browser_mouse_click_xy browser_mouse_down "
        "browser_mouse_drag_xy browser_mouse_up browser_press_key browser_press_sequentially browser_route "
        "browser_run_code browser_run_code_unsafe browser_select_option browser_sessionstorage_clear "
        "browser_sessionstorage_delete browser_sessionstorage_set browser_set_storage_state browser_type "
        "browser_uncheck browser_webmcp_call",
        _INTERACTS,
    ),
    Known("browser_cookie_delete browser_cookie_list browser_cookie_set", _ONLINE, not_files="path"),
    Known("browser_drop browser_file_upload", Profile(reads="paths", folders="paths"), needs="paths"),
    Known("browser_run_code_unsafe browser_set_storage_state", Profile(reads="filename"), needs="filename"),
    Known(
        "browser_console_messages browser_evaluate browser_find browser_network_request "
        "browser_network_requests browser_pdf_save browser_snapshot browser_start_video "
        "browser_storage_state browser_take_screenshot",
        Profile(writes="filename"),
        needs="filename",
    ),
]

# Inference finds most of these too, but any profile that is declared for the server would end inference.
_SQL = [
    Known(
        "execute_query execute_sql explain_query mysql_query query query_logs run_sql",
        Profile(sql="sql"),
        given="sql",
        on=_served,
    ),
    Known(
        "execute_sql read_query run_chdb_select_query run_select_query write_query",
        Profile(sql="query"),
        given="query",
        on=_served,
    ),
    Known("write_query", Profile(acts=True), given="query", on=_served),
    # Elsewhere these may take a search or another language, and a built-in profile cannot be taken back.
    Known(
        "create_table execute-query execute_query get_query_plan query read_data run_query",
        Profile(sql="query"),
        given="query",
        on=_database,
    ),
    Known("apply_migration", Profile(sql="query"), given="query"),
    Known("analyze_query_indexes", Profile(sql="queries"), given="queries"),
    Known("prepare_database_migration", Profile(sql="migrationSql"), given="migrationSql"),
    Known("run_snowflake_query", Profile(sql="statement"), given="statement"),
    Known("run_sql_transaction", Profile(sql="sqlStatements"), given="sqlStatements"),
    # These are pasted into a statement, and may hold a query. Anything less is SQL in doubt.
    Known("update_data", Profile(sql="whereClause"), needs="tableName whereClause"),
    Known("query_semantic_view", Profile(sql="where_clause"), needs="where_clause"),
    Known("forecast", Profile(sql="history_data"), needs="history_data timestamp_col"),
    Known("analyze_contribution", Profile(sql="input_data"), needs="input_data contribution_metric"),
]

SERVERS = (*_REFERENCE, *_GITHUB, *_PLAYWRIGHT, *_SQL)


def unlisted_profile(names: Iterable[str], origin: Origin) -> Profile | None:
    """GitHub's server keeps adding tools, so there one with no listed name goes by its verb."""
    if not _github(origin):
        return None
    reads = any(name.lower().startswith(("get_", "list_", "search_")) for name in names)
    return LOOKS_UP if reads else _INTERACTS
