import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.classifier import assessment
from tests.support.fake_secrets import (
    ALPHANUMERIC,
    AWS,
    CARD,
    GITHUB,
    PASSWORD,
    SECRET,
    jwt,
    noise,
    private_key,
)
from tipstaff._classification.detector import Detector
from tipstaff._classification.redaction import Withheld

HEX = "0123456789abcdef"
BASE64, URL_SAFE = ALPHANUMERIC + "+/", ALPHANUMERIC + "-_"
UUID = "3f2b8c1e-9d4a-4e7b-a6c5-1f0e9d8c7b6a"
PERSONAL = dict.fromkeys(["credit_card", "iban", "national_id", "email", "phone"], "redact")
default = assessment()
everything = assessment(detect=PERSONAL)

TOKENS = {
    "aws": AWS,
    "github": GITHUB,
    "github fine-grained": "github_" + "pat_" + noise(22) + "_" + noise(59),
    "gitlab": "glpat" + "-" + noise(20),
    **{
        f"gitlab {kind}": f"gl{kind}-" + noise(length, URL_SAFE)
        for kind, length in {"agent": 50, "soat": 20, "ffct": 20, "ft": 20, "wt": 20, "rtr": 20}.items()
    },
    "gitlab mail": "glimt" + "-" + noise(25, string.ascii_lowercase + string.digits),
    "gitlab runner registration": "GR134" + "8941" + noise(20),
    "bedrock long-term": "AB" + "SK" + noise(127, BASE64) + "=",
    "bedrock short-term": "bedrock-api" + "-key-" + noise(1500, BASE64) + "==",
    "supabase": "sb_" + "secret_" + noise(22, URL_SAFE) + "_" + noise(8),
    "supabase account": "sbp" + "_" + noise(40, HEX),
    "gemini": "AQ" + "." + noise(50, URL_SAFE),
    "google refresh": "1/" + "/0" + noise(99, URL_SAFE),
    "slack browser": "xox" + "c-1234567890-1234567890123-1234567890123-" + noise(64, HEX),
    "slack cookie": "xox" + "d-" + noise(150, BASE64) + "==",
    "slack cookie in a header": "xox" + "d-" + noise(9) + "%2F" + noise(90) + "%3D",
    "slack cookie in JSON": "xox" + "d-" + noise(9) + "\\/" + noise(90),
    "slack workflow": "xwfp" + "-1234567890-" + noise(32),
    "slack webhook": "hooks.slack-gov.com/services/T0123ABCD/B0123ABCD/" + noise(24),
    "slack trigger": "hooks.slack.com/triggers/E0123ABCD/1234567890123/" + noise(32, HEX),
    "slack workflow webhook": "hooks.slack.com/workflows/T0123ABCD/A0123ABCD/123456789012345678/" + noise(24),
    "google": "AI" + "za" + noise(35),
    "google oauth": "ya29" + "." + noise(80),
    "stripe": "sk_" + "live_" + noise(24),
    "stripe webhook": "whsec" + "_" + noise(32),
    "openai": "sk" + "-" + noise(48),
    "openai project": "sk-" + "proj-" + noise(40) + "_-" + noise(60),
    "anthropic": "sk-" + "ant-api03-" + noise(93) + "AA",
    "hugging face": "hf" + "_" + noise(34, string.ascii_letters),
    "groq": "gsk" + "_" + noise(52),
    "slack": "xox" + "b-1234567890-1234567890123-" + noise(24),
    "npm": "npm" + "_" + noise(36),
    "pypi": "pypi-" + "AgEIcHlwaS5vcmc" + noise(60),
    "sendgrid": "SG" + "." + noise(22) + "." + noise(43),
    "digitalocean": "dop_" + "v1_" + noise(64, HEX),
    "jwt": jwt(),
    "rsa key": private_key(),
    "pkcs8 key": private_key(""),
    "openssh key": private_key("OPENSSH "),
}


@pytest.mark.parametrize("name", TOKENS)
@pytest.mark.parametrize(
    "around",
    ["{}", "use {} here", '"{}",', "é\ud800 {}\r\n", r"one\n{}\ntwo", "q=a%20{}&b", "\x1b[32m{}\x1b[0m"],
    ids=ascii,
)
def test_a_token_is_replaced_and_its_surroundings_kept(name, around):
    assert default.redact(around.format(TOKENS[name])) == (around.format(SECRET), ("secret",), ("secret",))


@pytest.mark.parametrize(
    "text",
    [
        "pod/glagent-production-7d9f8b6c5d-x2v4z is running",
        "docs/glft-market-making-model-explained.md",
        "bedrock-api-key-rotation/src/main/handlers/rotate",
        "sb_secret_key_for_the_staging_project = load()",
        "sb_publishable_" + noise(31),
        "FAQ." + noise(50),
        "AQ.DEQUEUE_OPTIONS_NAVIGATION_FIRST_MESSAGE_MULTI_GROUP",
        "xoxd-paste-the-cookie-from-the-browser-tab",
        "https://hooks.slack.com/triggers/T0123/456/...",
        noise(99, BASE64) + "/AB" + "SK" + noise(900, BASE64),
    ],
    ids=lambda text: text[:20],
)
def test_what_only_starts_like_a_token_is_left_alone(text):
    assert default.redact(text).value is text


@pytest.mark.parametrize(
    "form",
    [
        lambda key: json.dumps({"note": key}),
        lambda key: key.replace("\n", "\r\n"),
        lambda key: "\n".join(f"{n:6}\t{line}" for n, line in enumerate(key.splitlines())),
        lambda key: "\n".join("+" + line for line in key.splitlines()[:4]),
        lambda key: json.dumps(key[:200]),
        lambda key: key[:106],
    ],
    ids=["json", "crlf", "numbered", "head of a diff", "cut json", "cut within a line"],
)
def test_no_line_of_a_private_key_survives(form):
    shown = default.redact(form(private_key())).value
    assert SECRET in shown
    assert [line for line in private_key().splitlines()[1:-2] if line[:8] in shown] == []


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("postgres://app:{}@db.internal:5432/app", PASSWORD),
        ("redis://:{}@cache", "p@ss" + "w0rd!"),
        ("DB_PASSWORD={}\nDEBUG=1", PASSWORD),
        ("DB_PASSWORD={}", "sword" + "fish"),
        ("DB_PASSWORD={}", "super_secret" + "_value"),
        ("A=1\nDB_PASSWORD={}\n", "a7&b;" + "c,d"),
        ("export SMTP_PASS='{}'", PASSWORD),
        ("password: {}\n", "sword" + "fish"),
        ('password = "{}"', "correct horse battery staple"),
        ('{{"password": "{}"}}', 'quo\\"ted1'),
        (r"{{\"password\": \"{}\"}}", PASSWORD),
        ("Server=db;User Id=sa;Password={};", PASSWORD),
        ('token = login(password="{}")', PASSWORD),
        ("aws_secret_access_key = {}", noise(20) + "/+" + noise(18)),
        ("AccountName=a;AccountKey={};", noise(86) + "=="),
        ("GET /v1?api_key={}&page=2", noise(32, HEX)),
        ("X-Api-Key: {}", UUID),
        ("clientSecret: '{}'", noise(24)),
        ("JWT_SECRET={}", "keyboard" + "cat"),
        ("Authorization: Bearer {}", noise(30)),
        ("{{'Authorization': 'Basic {}'}}", "dXNlcjpo" + "dW50ZXIy"),
        ("curl -s -u admin:{} localhost", PASSWORD),
        ("mysql --password {} app", PASSWORD),
        ("CREATE USER a WITH PASSWORD '{}'", PASSWORD),
        ("<password>{}</password>", PASSWORD),
        ("password={}", "pässwört" + "9" * 300),
    ],
)
def test_a_password_is_known_by_where_it_stands(around, secret):
    assert default.redact(around.format(secret)).value == around.format(SECRET)


@pytest.mark.parametrize(
    "text",
    [
        f"commit {noise(40, HEX)}",
        f"sha256:{noise(64, HEX)}",
        f'"integrity": "sha512-{noise(86)}=="',
        '"registry-auth-token": "^5.0.2", "@inquirer/password": "4.0.1"',
        f"id={UUID} token={UUID}",
        f'{{"next_page_token": "{noise(40)}", "max_tokens": 100000000}}',
        "password=${DB_PASSWORD}",
        "password: {{ vault_password }}",
        "PASSWORD=$DB_PASSWORD",
        'password = "<your password>"',
        "API_KEY=your-api-key-here",
        "PASSWORD=changeme",
        "password: ********",
        "postgres://user:password@localhost/db",
        "ghp_" + "x" * 36,
        "PWD=/home/ada/project",
        "def login(user, password: str, token: AccessToken = None):",
        "connect(password=password, token=self.token)",
        'password = os.environ["DB_PASSWORD"]',
        "api_key = get_key()",
        '{"password": "Enter your password"}',
        "Wrong password: please try again",
        "docker run -u 1000:1000 app",
        "risk-assessment-for-the-quarterly-report task-" + noise(30),
        'START = "-----BEGIN RSA PRIVATE KEY-----"\nEND = "-----END RSA PRIVATE KEY-----"',
        private_key().replace("PRIVATE", "PUBLIC"),
        "http://localhost:8080/a@b",
        "4111 1111 1111 1112",
        "order #" + CARD.replace(" ", ""),
        "112-4567890-1234567 at 1735084800000",
        "0." + CARD.replace(" ", ""),
        "GB83 WEST 1234 5698 7654 32",
        "000-12-3456 2024-01-15 12345678A",
        "git@github.com:org/repo.git icon@2x.png",
        f"password={SECRET}",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert everything.redact(text) == (text, (), ())


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("credit_card", CARD),
        ("credit_card", CARD.replace(" ", "-")),
        ("credit_card", "5555555555554444"),
        ("credit_card", "3782 822463 10005"),
        ("iban", "GB82 WEST 1234 5698 7654 32"),
        ("iban", "DE89370400440532013000"),
        ("iban", "NO9386011117947"),
        ("national_id", "078-05-1120"),
        ("national_id", "AB 12 34 56 C"),
        ("national_id", "130-692-544"),
        ("national_id", "12345678Z"),
        ("national_id", "X1234567L"),
        ("national_id", "529.982.247-25"),
        ("national_id", "2 55 08 14 168 025 38"),
        ("national_id", "11010519491231002X"),
        ("email", "ada.l+x@mail.example.org"),
        ("phone", "+44 20 7946 0958"),
        ("phone", "(212) 555-0142"),
    ],
)
def test_personal_data_is_found_once_switched_on(kind, value):
    text = f"It is {value}. OK"
    assert everything.redact(text) == (f"It is [REDACTED:tipstaff:{kind}]. OK", (kind,), (kind,))
    assert default.redact(text).value == text


@pytest.mark.parametrize(
    "value", ["130-692-545", "529.982.247-26", "2 55 08 14 168 025 39", "110105194912310021"]
)
def test_a_national_id_needs_its_checksum(value):
    assert everything.redact(value).value == value


def test_overlapping_finds_leave_nothing_of_either():
    gate = assessment(patterns={"ticket": r"T-\d+ ghp"})
    assert gate.redact(f"a T-1 {GITHUB} b").value == "a [REDACTED:tipstaff:ticket] b"


def test_a_providers_offsets_count_characters():
    names = Detector("name", lambda text: [(text.index("Zoë"), text.index("Zoë") + 3)])
    gate = assessment(detectors=[names])
    assert gate.redact("日本\ud800 Zoë!").value == "日本\ud800 [REDACTED:tipstaff:name]!"
    assert gate.redact(b"\xff " + "Zoë!".encode()).value == b"\xff [REDACTED:tipstaff:name]!"


@pytest.mark.parametrize("find", [lambda text: int(text), lambda text: [(0, 999)], lambda text: None])
def test_a_failing_detector_withholds_the_result_without_quoting_it(find):
    with pytest.raises(Withheld, match="the detector 'broken' failed") as caught:
        assessment(detectors=[Detector("broken", find)]).redact("private words")
    assert "private words" not in str(caught.value)
    assert caught.value.__context__ is None


PIECES = [GITHUB, AWS, CARD, "password=", PASSWORD, '"', "\\", "\n", " ", "é", "\ud800", "\0", "://a:", "@h"]


@pytest.mark.slow
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_any_text_is_scanned_and_reads_the_same_as_bytes(text):
    shown = everything.redact(text).value
    assert GITHUB not in shown
    assert everything.redact(text.encode(errors="surrogatepass")).value == shown.encode(
        errors="surrogatepass"
    )
    assert everything.redact([text]).value == [shown]
