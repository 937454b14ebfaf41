"""`tipstaff org`: make the org's keys, and sign, check and read its bundle."""

import json
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tipstaff._base.printable import printable
from tipstaff._cli.options import JsonOption, say, say_json
from tipstaff._errors import PolicyError

if TYPE_CHECKING:
    from tipstaff._org.document import OrgDocument

app = typer.Typer()
org = typer.Typer(help="Make the org's keys, and sign, check and read its bundle.", no_args_is_help=True)
app.add_typer(org, name="org")

BundleArgument = Annotated[Path, typer.Argument(help="The signed bundle.")]


@org.command()
def keygen(folder: Annotated[Path, typer.Argument(help="Where to write org.key and org.pub.")]) -> None:
    """Make a new Ed25519 key pair."""
    from tipstaff._org import keys

    key = keys.generate(folder)
    say(f"Made key {keys.key_id(key.public_key())}.")
    say(f"Keep {folder / 'org.key'} secret, and give {folder / 'org.pub'} to every agent.")


@org.command()
def sign(
    source: Annotated[Path, typer.Argument(help="The org's policy, in YAML.")],
    key: Annotated[list[Path], typer.Option(help="The private key. Give two while you rotate keys.")],
    out: Annotated[Path, typer.Option(help="Where to write the bundle.")] = Path("org.bundle"),
) -> None:
    """Check the org's policy and sign it."""
    from tipstaff._files.yaml import load_document
    from tipstaff._org import bundle, keys, specifiers
    from tipstaff._org.document import OrgDocument

    written = load_document(source)
    document, doubts = written.validate(OrgDocument), []
    for number, row in enumerate(document.tool_denies):
        with written.blame("tool_denies", number):
            specifiers.check(row.tool)
        if doubt := specifiers.doubt(row.tool):
            doubts.append(f"{written.place('tool_denies', number)}: {doubt}")
    text = bundle.sign(document, [keys.load_private(path) for path in key])
    if out.exists() and any(out.samefile(path) for path in (source, *key)):
        raise PolicyError(f"{out}: --out would overwrite an input")
    for warning in (*doubts, *_warnings(document, out)):
        print(printable(f"warning: {warning}"), file=sys.stderr)
    _replace(out, text)
    say(f"Signed {out}: {_summary(document)}.")


@org.command()
def verify(
    path: BundleArgument,
    key: Annotated[list[Path], typer.Option("--key", "--public-key", help="A public key to trust.")],
    org_id: Annotated[str | None, typer.Option("--org", help="The org that it must belong to.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check a bundle's signature, content and expiry. Exits 1 if an agent would not use it."""
    from tipstaff._org import bundle, keys

    trusted, text = keys.load_public(key), _read(path)
    try:
        document, _, signers = bundle.verify(text, trusted, org_id)
        if _has_expired(document):
            raise bundle.Rejected(f"the bundle expired at {document.expiry}")
    except bundle.Rejected as error:
        say_json({"valid": False, "problem": str(error)}) if as_json else say(f"{path}: {error}")
        raise typer.Exit(1) from None
    if as_json:
        facts = {"org": document.org, "serial": document.serial, "expires": document.expiry}
        say_json({"valid": True, **facts, "keys": signers})
    else:
        say(f"{path} is valid: {_summary(document)}, signed by key {', '.join(signers)}.")


@org.command()
def show(path: BundleArgument, as_json: JsonOption = False) -> None:
    """Print what a bundle says, as YAML that `sign` accepts. The signature is not checked."""
    from tipstaff._org import bundle

    try:
        document, claimed = bundle.read_unverified(_read(path))
    except bundle.Rejected as error:
        raise PolicyError(f"{path}: {error}") from None
    if as_json:
        say_json(document.as_written())
    else:
        say(f"# Not verified. It claims a signature by key {', '.join(claimed)}.")
        # JSON values are YAML too, and need no guess at which text must be quoted.
        for key, value in document.as_written().items():
            if key == "tool_denies" and value:
                say(f"{key}:")
                for row in value:
                    say(f"  - {json.dumps(row, ensure_ascii=False)}")
            else:
                say(f"{key}: {json.dumps(value, ensure_ascii=False)}")


def _read(path: Path) -> str:
    from tipstaff._org import bundle

    try:
        return bundle.read_file(str(path))
    except bundle.Rejected as error:
        raise PolicyError(f"{path}: {error}") from None


def _has_expired(document: "OrgDocument") -> bool:
    return document.expires.timestamp() <= time.time()


def _summary(document: "OrgDocument") -> str:
    rules = len(document.tool_denies)
    counted = "1 rule" if rules == 1 else f"{rules} rules"
    return f"org {document.org}, serial {document.serial}, {counted}, expires {document.expiry}"


def _warnings(document: "OrgDocument", out: Path) -> list[str]:
    from tipstaff._org import bundle

    warnings = [f"this bundle expired at {document.expiry}"] if _has_expired(document) else []
    try:
        before, _ = bundle.read_unverified(bundle.read_file(str(out)))
    except bundle.Rejected:
        return warnings
    if before.org == document.org and before != document and before.serial >= document.serial:
        outcome = (
            "agents will discard this one" if before.serial > document.serial else "it could be replayed"
        )
        warnings.append(f"{out} had serial {before.serial}, so {outcome}; raise `serial`")
    return warnings


def _replace(path: Path, text: str) -> None:
    """In one step, so that a running agent never reads half a bundle."""
    target = path.resolve()
    draft = target.parent / f".{target.name}.{os.getpid()}"
    try:
        if target.exists() and not target.is_file():
            raise PolicyError(f"{path}: --out must be a file")
        draft.write_text(text)
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise PolicyError(f"{path}: cannot write the bundle: {error.strerror}") from None
