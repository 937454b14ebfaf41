import pytest


def slow_except(cases, *kept):
    """For `parametrize`: only the cases in `kept` stay in `make test`."""
    assert all(case in cases for case in kept)
    return [case if case in kept else pytest.param(case, marks=pytest.mark.slow) for case in cases]
