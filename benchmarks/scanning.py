"""How fast results are scanned, how hostile text scales, and how often ordinary text raises an alarm.

python -m benchmarks.scanning [--only speed|frames|dense|hostile|alarms] [--corpus FOLDER] [--show]

The corpus is the installed packages unless another folder is given. Every find in it counts as a false
alarm, although some are real passwords in examples. `--show` lists them.
"""

import argparse
import random
import sysconfig
import time
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

from tipstaff._base.limits import MB
from tipstaff._base.session_state import SessionState
from tipstaff._call import Call
from tipstaff._classification.assessment import Assessment
from tipstaff._classification.gate import Classifier
from tipstaff._classification.scanner import MARKER_START
from tipstaff._classification.settings import ClassificationSettings
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading

SUFFIXES = {".py", ".pyi", ".js", ".json", ".md", ".rst", ".txt", ".toml", ".yaml", ".cfg"}
SUFFIXES |= {".mjs", ".ts", ".tsx", ".php", ".inc", ".rb", ".go", ".yml", ".properties"}
CHECKSUMMED = dict.fromkeys(["credit_card", "iban", "national_id"], "redact")
EVERYTHING = {**CHECKSUMMED, "email": "redact", "phone": "redact"}
SETUPS = {"default": {}, "all detectors": EVERYTHING}
PROSE = "The order was shipped on 12 March, and the customer asked for a second copy of invoice 48213. "
CALL = Call("write_file", {"file_path": "notes/a.md", "text": "Call the bank.", "append": True}, "a", "s", {})
READING = Reading(CALL.args, Profile(), root="/")

HOSTILE = {
    "one long word": "a",
    "digits": "4",
    "token prefixes": "sk-ghp_AKIA-",
    "names like tokens": "glagent-sb_secret_AQ.",
    "unfinished webhooks": "hooks.slack.com/triggers/a/",
    "unfinished JWTs": "eyJ-",
    "tokens inside an unfinished JWT": "eyJ-" + "AK" + "IA" + "B" * 16 + "-",
    "key headers": "-----BEGIN " + "PRIVATE KEY-----",
    "one endless assignment": "password=",
    "assignments": "password=abc123 ",
    "look-alike assignments": "token=self.token ",
    "attributes": "password: loginForm.value, ",
    "translations": "password: Новый пароль\n",
    "unclosed quotes": 'secret="\\',
    "URLs": "curl ://a:b",
    "cards": "4111 ",
    "addresses": "a@b.",
}
# Each has a place for a number, and says whether it is a secret.
DENSE = {
    "assignments": ("password=abc{} ", True),
    "look-alike assignments": ("token=self.tokens[{}] ", False),
    "attributes": ("password: login{}.form.getValue(), ", False),
    "JSON fields": ('{{"id": 7, "token": "example-{}"}}, ', False),
    "YAML stand-ins": ("password: ${{DB_PASSWORD_{}}}\n", False),
    "defaults": ('getenv("API_TOKEN", "example{}") ', False),
    "URLs with stand-ins": ("https://app:${{PASS_{}}}@db.example ", False),
    "stand-in tokens": ("ghp" + "_" + "x" * 32 + "{} ", False),
    "numbers like cards": ("order 4111 1111 1111 {} ", False),
}


def classifier(detect: dict[str, str]) -> Classifier:
    return Classifier(ClassificationSettings.model_validate({"detect": detect}), "/", lambda *keys: "policy")


def assessment(detect: dict[str, str]) -> Assessment:
    return classifier(detect).assess(CALL, READING, SessionState())


def seconds(work: Callable[..., object], *args: object, rounds: int = 5, times: int = 1) -> float:
    """The least processor time that one run took."""
    best = float("inf")
    for _ in range(rounds):
        start = time.process_time()
        for _ in range(times):
            work(*args)
        best = min(best, time.process_time() - start)
    return best / times


def repeated(unit: str, size: int) -> str:
    data = unit.encode()
    return (data * (size // len(data) + 1))[:size].decode(errors="ignore")


def corpus(folder: Path) -> Iterator[tuple[Path, bytes]]:
    for path in sorted(folder.rglob("*")):
        is_text = path.suffix in SUFFIXES or path.name in ("METADATA", "RECORD")
        if is_text and path.is_file() and path.stat().st_size <= 16 * MB:
            yield path, path.read_bytes()


def speed(folder: Path) -> None:
    sources = sorted(folder.rglob("*.py"))
    sample = random.Random(0).sample(sources, min(len(sources), 400))
    rows = [{"id": n, "name": f"Customer {n}", "note": PROSE[:60], "paid": True} for n in range(MB // 120)]
    megabytes = {
        "prose": repeated(PROSE, MB),
        "prose with one secret": repeated(PROSE, MB - 40) + "ghp" + "_" + "aB3" * 12,
        "source code": repeated("".join(path.read_text(errors="replace") for path in sample) or PROSE, MB),
        "JSON rows": rows,
    }
    for name, detect in SETUPS.items():
        gate, result = classifier(detect), assessment(detect)
        print(f"Speed, {name}")
        arguments = seconds(gate.assess, CALL, READING, SessionState(), times=5000)
        short = seconds(result.redact, repeated(PROSE, 200), times=5000)
        print(f"  {'three short arguments':34}{arguments * 1e6:8.1f} µs")
        print(f"  {'a 200-byte result':34}{short * 1e6:8.1f} µs")
        for kind, value in megabytes.items():
            taken = seconds(result.redact, value)
            print(f"  {'1 MB of ' + kind:34}{taken * 1e3:8.1f} ms {1 / taken:6.0f} MB/s")


def frames() -> None:
    numpy, pandas, polars = map(import_module, ("numpy", "pandas", "polars"))
    numbers = numpy.zeros((1_000_000, 10))
    notes = [f"{n} {PROSE[:60]}" for n in range(100_000)]
    secrets = ["ghp" + "_" + "aB3" * 12, *notes[1:]]
    values = {
        "NumPy, 10 million numbers": numbers,
        "pandas, 10 million numbers": pandas.DataFrame(numbers),
        "Polars, 10 million numbers": polars.DataFrame(numbers),
        "NumPy, 100,000 texts": numpy.array(notes),
        "pandas, 100,000 texts": pandas.DataFrame({"note": notes}),
        "Polars, 100,000 texts": polars.DataFrame({"note": notes}),
        "pandas, the same with one secret": pandas.DataFrame({"note": secrets}),
    }
    result = assessment({})
    print("Frames and arrays")
    for name, value in values.items():
        print(f"  {name:34}{seconds(result.redact, value) * 1e3:8.2f} ms")


def dense() -> None:
    result, size = assessment(EVERYTHING), MB // 8
    print(f"{'Near-secrets, all detectors':28}{'one value':>22}{'no repeats':>22}")
    for name, (unit, is_secret) in DENSE.items():
        count, figures = size // len(unit.format(1000)), ""
        for different in (1, count):
            text = "".join(unit.format(1000 + n % different) for n in range(count))
            assert result.redact(text).value.count(MARKER_START) == count * is_secret, name
            taken, prose = (
                seconds(result.redact, each, rounds=3) for each in (text, repeated(PROSE, len(text)))
            )
            figures += f"{len(text) / MB / taken:7.1f} MB/s {taken / prose:4.0f}x    "
        print(f"  {name:30}{figures}")
    print("  Each ratio is to prose of the same length.")


def hostile() -> None:
    result = assessment(EVERYTHING)
    print(f"{'Hostile text, all detectors':36}{'1 MB':>10}{'16 MB':>10}  ratio (linear is 16)")
    for name, unit in HOSTILE.items():
        small = seconds(result.redact, repeated(unit, MB), rounds=2)
        large = seconds(result.redact, repeated(unit, 16 * MB), rounds=1)
        print(f"  {name:34}{small:8.3f} s{large:8.3f} s {large / small:6.1f}")


def alarms(folder: Path, show: bool) -> None:
    result = assessment(CHECKSUMMED)
    finds: Counter[str] = Counter()
    files = alarmed = size = 0
    taken = 0.0
    for path, content in corpus(folder):
        start = time.process_time()
        shown, kinds, _ = result.redact(content)
        taken += time.process_time() - start
        files, alarmed, size = files + 1, alarmed + bool(kinds), size + len(content)
        for kind in kinds:
            marker = f"{MARKER_START}{kind}]".encode()
            finds[kind] += shown.count(marker) - content.count(marker)
            for line in shown.splitlines() if show else ():
                if marker in line:
                    print(f"  {path.relative_to(folder)}: {line.strip()[:120]!r}")
    print(f"False alarms in {files:,} files, {size / MB:.0f} MB, scanned at {size / MB / taken:.0f} MB/s")
    print(f"  {'files with an alarm':34}{alarmed:8} ({alarmed / files:.2%})")
    for kind in ("secret", *CHECKSUMMED):
        print(f"  {kind:34}{finds[kind]:8} ({finds[kind] / (size / MB):.2f} a MB)")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=["speed", "frames", "dense", "hostile", "alarms"])
    parser.add_argument("--corpus", type=Path, default=Path(sysconfig.get_paths()["purelib"]))
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    if next(corpus(options.corpus), None) is None:
        parser.error(f"{options.corpus} holds no text files")
    if options.only in (None, "speed"):
        speed(options.corpus)
    if options.only in (None, "frames"):
        frames()
    if options.only in (None, "dense"):
        dense()
    if options.only in (None, "hostile"):
        hostile()
    if options.only in (None, "alarms"):
        alarms(options.corpus, options.show)


if __name__ == "__main__":
    main()
