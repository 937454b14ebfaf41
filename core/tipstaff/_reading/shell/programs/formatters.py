"""Formatters and fixers. Little is known of them but when they rewrite the paths that they are given."""

from tipstaff._reading.shell.programs.model import Program, Sign, program, sign

_PYTHON = ".py .pyi .ipynb"
_LOOKS = "--help|-h|--version|-V|--check|--diff"


def _formatter(traits: str, *signs: Sign, text: str = "", read: str = "") -> Program:
    """An option's value must be listed where it could be mistaken for a path to rewrite."""
    return program(
        "any",
        f"long {traits}",
        *signs,
        text=f"--exclude --extend-exclude --ignore --ignore-pattern --stdin-filename {text}",
        mention=f"--config {read}",
        create="--output --output-file",
    )


def _rewrites(*patterns: str, unless: str = _LOOKS) -> Sign:
    return sign("rewrites", *patterns, unless=unless)


PROGRAMS = {
    "black": _formatter(_PYTHON, _rewrites(), text="--force-exclude --include -c --code -t --target-version"),
    "isort": _formatter(
        _PYTHON,
        _rewrites(unless=f"{_LOOKS}|-c|--check-only|--df|-d|--stdout|--show-(config|files)"),
        text="-s --skip --extend-skip --sg --skip-glob --extend-skip-glob -p --project --src --src-path",
        read="--sp --settings --settings-path --settings-file",
    ),
    "ruff": _formatter(
        f"verb_first {_PYTHON}",
        _rewrites("format", unless=f"{_LOOKS}|check|help"),
        _rewrites("--fix|--fix-only|--add-noqa(=.*)?"),
        text="--per-file-ignores --cache-dir",
    ),
    "autopep8 autoflake yapf docformatter": _formatter(
        _PYTHON, _rewrites("-[a-z]{0,3}i[a-z]{0,3}|--in-place")
    ),
    "pyupgrade": _formatter(_PYTHON, _rewrites()),
    "prettier": _formatter("", _rewrites("-[lu]?w[lu]?|--write", unless=""), read="--ignore-path --plugin"),
    "eslint": _formatter(
        ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte",
        _rewrites("--fix"),
        text="--ext --cache-location",
        read="-c --ignore-path",
    ),
    "stylelint": _formatter(".css .scss .sass .less", _rewrites("--fix(=.*)?"), read="-c --ignore-path"),
    "biome": _formatter("verb_first", _rewrites("--write|--fix|--apply(-unsafe)?"), read="--config-path"),
    "gofmt gofumpt goimports": _formatter(".go", _rewrites("--?w(=true)?"), text="-r -local"),
    "rustfmt": _formatter(".rs", _rewrites(unless=f"{_LOOKS}|(--emit=)?stdout"), read="--config-path"),
    "clang-format": _formatter("", _rewrites("--?i", unless=f"{_LOOKS}|-n|--dry-run"), text="-style --style"),
}
