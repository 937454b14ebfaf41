"""The lock's YAML, written so that a reviewer sees every character that a model would read."""

import re
from typing import Any

import yaml

from tipstaff._base.printable import BLANK, printable

_WIDTH = 110
_BLANK = re.compile(BLANK)


def as_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_WIDTH)


def escaped(text: str) -> str:
    """Python's escapes mean the same in YAML."""
    return _BLANK.sub(lambda blank: ascii(blank[0])[1:-1], printable(text))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        if any(escaped(line) != line for line in data.split("\n")):
            style = '"'
        elif "\n" in data:
            style = "|"
        else:  # PyYAML would leave `1e3` bare, which YAML 1.2 reads as a number.
            style = "'" if re.match(r"[-+.\d]", data) else ""
        return self.represent_scalar("tag:yaml.org,2002:str", data, style or None)

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        """PyYAML's own lets direction marks through, and runs a text's lines together."""
        lines = [escaped(re.sub(r'["\\]', r"\\\g<0>", line)) for line in re.split(r"(?<=\n)(?=.)", text)]
        self.write_indicator(f'"{lines[0]}', True)
        for line in lines[1:]:
            if split:
                self.write_indicator("\\", False)
                self.write_indent()
            # YAML drops the spaces that start a line, unless the first is escaped.
            self.write_indicator(re.sub("^ ", r"\\ ", line), False)
        self.write_indicator('"', False)


_Dumper.add_representer(str, _Dumper.represent_str)
