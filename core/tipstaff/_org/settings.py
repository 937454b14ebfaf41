"""The policy's `org:` section."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from tipstaff._files.sections import Names, Section, Text


class OrgSettings(Section):
    id: Text
    bundle: Text
    """A file, or an http or https URL."""
    public_key: Annotated[Names, Field(min_length=1)]
    """One file or several. A bundle needs a good signature from any one key in them."""
    device: Text | None = None
    """This machine's name in rules of scope `device`. The host name by default."""
    refresh: Annotated[float, Field(gt=0, le=86_400)] = 5
    """Seconds between requests to a URL. The console answers by long polling instead."""
    timeout: Annotated[float, Field(gt=0, le=300)] = 5
    report: bool = True
    """Whether to send tools, decisions and queued approvals, where the URL is a console's."""

    @property
    def is_url(self) -> bool:
        return "://" in self.bundle

    @field_validator("bundle")
    @classmethod
    def _usable_url(cls, bundle: str) -> str:
        if "://" in bundle:
            url = urlsplit(bundle)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError("a bundle is a file, or an http or https URL with a host")
            if url.username is not None:
                raise ValueError("a bundle's URL takes no user or password; set TIPSTAFF_DEVICE_TOKEN")
        return bundle
