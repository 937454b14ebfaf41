"""A password in a file of settings is redacted whole, and nothing beside it is."""

import json

import pytest

from tests.support.classifier import assessment, classifier
from tests.support.fake_secrets import SECRET
from tests.support.governed import Governed

default = assessment()

PASSWORDS = """
k9Xv&2mQp7Lw k9Xv2m;Qp7Lw k9&Xv2mQp7Lw k,9Xv2mQp7Lw k9Xv(2mQp7Lw k9Xv2mQp7Lw) rock&roll
kXvmQpLwZrTy BlueHorseRiver blue_horse_river
"""


@pytest.mark.parametrize("password", PASSWORDS.split())
@pytest.mark.parametrize(
    "line",
    [
        "password: {}",
        "db:\n  POSTGRES_PASSWORD: {}\n  port: 5432\n",
        "    12\t  password: {}\r\n",
        "conf/app.yml:3:  password: {} # rotate it\n",
        "+  - DB_PASSWORD={}\n",
        "spring.datasource.password={}\n",
        "- name: DB_PASSWORD\n  value: {}\n",
    ],
    ids=ascii,
)
@pytest.mark.parametrize("form", [str, json.dumps])
def test_a_value_that_fills_its_line_is_redacted_whole(form, line, password):
    assert default.redact(form(line.format(password))).value == form(line.format(SECRET))


@pytest.mark.parametrize(
    ("line", "password"),
    [
        ("password: {}\n", "k9'Xv\"2m\\Qp`7Lw"),
        ("password: {}\n", "k9Xv2m Qp7Lw"),
        ("db.password={}\n", "correct horse battery staple"),
        ("DB_PASSWORD={} npm start", "k9Xv2mQp7Lw"),
        ("sh -c 'PGPASSWORD={} dropdb shop'", "k9Xv2mQp7Lw"),
        ("export DB_PASSWORD={};./deploy", "k9Xv2mQp7Lw"),
        ("password={}&&make", "k9Xv2mQp7Lw"),
        ("password: {};make clean", "k9Xv2mQp7Lw"),
        ("db.password={}\n", "&k9Xv2mQp7Lw"),
        ("password = {}\n", "k9&Xv2mQp7Lw"),
        ("password = {}\n", "kXvmQpLwZrTy"),
        ("password = {} ; the old one\n", "k9Xv2mQp7Lw"),
        ("Password={};Initial Catalog=shop\n", "k9Xv2mQp7Lw"),
        ("password={}&user=ann\n", "k9Xv2mQp7Lw"),
        ("password={} user=ann\n", "k9Xv2mQp7Lw"),
        ("  password: {},\n", "k9Xv2mQp7Lw"),
        ("define('DB_PASSWORD', '{}');", "k9Xv2mQp7Lw"),
        ("define( 'DB_PASSWORD', '{}' );", "k9&Xv 2m"),
        ('os.getenv("DB_PASSWORD", "{}")', "swordfish"),
        ('env("API_KEY", default="{}")', "k9Xv2mQp7Lw"),
        ('process.env.DB_PASSWORD || "{}"', "k9Xv2mQp7Lw"),
        ("process.env['DB_PASS'] ?? '{}'", "k9Xv2mQp7Lw"),
        ('os.environ.get("JWT_SECRET") or "{}"', "k9Xv2mQp7Lw"),
        ("ENV DB_PASSWORD {}\nUSER app\n", "k9Xv&2mQp7Lw"),
        ('ENV DB_PASSWORD "{}"\n', "k9Xv2mQp7Lw"),
    ],
    ids=ascii,
)
def test_just_the_password_is_redacted(line, password):
    assert default.redact(line.format(password)).value == line.format(SECRET)


@pytest.mark.parametrize("password", PASSWORDS.split())
def test_it_is_redacted_whole_in_a_stream_too(tmp_path, password):
    chunks = Governed(tmp_path).call("tail", (letter for letter in f"a: 1\npassword: {password}\nb: 2\n"))
    assert "".join(chunks) == f"a: 1\npassword: {SECRET}\nb: 2\n"


@pytest.mark.parametrize(
    "line",
    [
        "mysql -uroot -p{} shop",
        "docker exec db mysqldump -u root -p'{}' shop > shop.sql",
        'mariadb-admin -p"{}" status',
        "mysql -p{};rm a",
    ],
)
def test_the_password_on_a_mysql_line_is_masked_and_the_rest_still_shows(line):
    assert classifier().mask_text(line.format("hunter" + "2xyz")) == line.format(SECRET)


@pytest.mark.parametrize(
    "line",
    [
        "mysql -uroot -p shop",
        "mysql -p$MYSQL_PWD -P3306 --protocol=tcp",
        'mysql -p"${PASS}"',
        "mysql -p$(cat secret.txt)",
        "docker run --name mysql -p3306:3306 mysql",
        "find /var/lib/mysql -perm 600 -print0",
        "mysql shop < a.sql && gcc -pthread a.c",
    ],
)
def test_other_options_beside_mysql_are_left_alone(line):
    assert classifier().mask_text(line) == line
