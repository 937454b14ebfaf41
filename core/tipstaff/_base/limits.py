"""Sizes past which input is refused. None of them ever means "pass unchecked"."""

MB = 1024 * 1024

POLICY_BYTES = 10 * MB
POLICY_RULES = 50_000
VALUE_BYTES = 16 * MB
VALUE_DEPTH = 64
UNSCANNED_REPEATS = 1024 * MB
"""What shared parts may add to a result that the size limit does not hold, as in audit mode."""
SHELL_BYTES = 256 * 1024
PIPELINE_STAGES = 200
SHELL_DEPTH = 40
SHELL_ITEMS = 10_000
"""The commands and file names in a line together. One in a loop or a function counts each time."""
SHELL_STEPS = 20_000
"""Work that reading a shell line may take beyond what its length accounts for."""
SHELL_STEPS_AT_MOST = 200_000
