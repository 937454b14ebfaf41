"""A value that is tiny in memory and vast when it is written out. Never print one."""


def doubled(double=lambda x: [x, x], times=40):
    value = "x"
    for _ in range(times):
        value = double(value)
    return value
