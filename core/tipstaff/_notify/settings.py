"""One entry of `approvals.notify`. No error repeats a value, since a misplaced one may be a secret."""

import re
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, ValidationInfo, WithJsonSchema, model_validator

from tipstaff._files.sections import Section
from tipstaff._notify.post import check_url

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_SHAPES = "{webhook: URL, secret_env: NAME} or {slack_env: NAME}"


def _variable(name: object, info: ValidationInfo) -> object:
    if not isinstance(name, str) or not re.fullmatch(_NAME, name) or _may_be_secret(name):
        raise ValueError(
            f"{info.field_name!r} needs the name of an environment variable, such as APPROVALS_SECRET or "
            "SLACK_WEBHOOK_URL; a secret or Slack's URL belongs in that variable, not in the policy"
        )
    return name


def _may_be_secret(name: str) -> bool:
    """The shortest signing secret has 32 characters of base64."""
    return name.startswith("whsec_") or (len(name) >= 32 and not (name.isupper() or name.islower()))


def _webhook(url: object) -> object:
    try:
        check_url(text := url if isinstance(url, str) else "")
    except ValueError as error:
        raise ValueError(f"'webhook' {error}") from None
    if urlsplit(text).hostname == "hooks.slack.com":
        raise ValueError("Slack's URL is a secret; put it in a variable, and write {slack_env: NAME}")
    return text


def as_entries(value: Any) -> Any:
    for entry in value if isinstance(value, list) else [None]:
        if not isinstance(entry, dict) or not all(re.fullmatch("[A-Za-z_-]{1,20}", str(k)) for k in entry):
            raise ValueError(f"'notify' is a list, and each entry is {_SHAPES}")
    return value


Variable = Annotated[
    str | None, BeforeValidator(_variable), WithJsonSchema({"type": "string", "pattern": f"^{_NAME}$"})
]


class NotifySettings(Section):
    """A signed webhook with the variable that holds its secret, or the variable that holds Slack's URL."""

    webhook: Annotated[str | None, BeforeValidator(_webhook), WithJsonSchema({"type": "string"})] = None
    secret_env: Variable = None
    slack_env: Variable = None

    @model_validator(mode="after")
    def _is_one_target(self) -> Self:
        if self.model_fields_set not in ({"webhook", "secret_env"}, {"slack_env"}):
            raise ValueError(f"an entry of 'notify' is either {_SHAPES}")
        return self
