"""How the console says no."""

from tipstaff._errors import TipstaffError


class Refusal(TipstaffError):
    """A request that cannot be met, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
