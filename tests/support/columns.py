"""A column too long to be printed whole."""

ROWS = 1200


def column(cell, other="plain"):
    """With `cell` where no printed form shows it."""
    return [cell if n == 600 else other for n in range(ROWS)]
