"""A real nginx on a loopback port, set up as the docs say, with a certificate of its own."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.needs import missing
from tests.support.org import eventually
from tests.support.pages import ROOT

NAME = "tipstaff.acme.example"


@contextmanager
def proxy(folder, *consoles):
    """Gives its URL. The certificate is `tipstaff.crt` in the folder."""
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        missing("install nginx (Debian: apt-get install nginx)")
    _certify(folder)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server, upstream = re.findall(
        r"```text\n(.*?)```", (ROOT / "docs/reference/console-hosting.md").read_text(), re.S
    )
    if consoles[1:]:
        server = upstream + server.replace("http://127.0.0.1:8400", "http://consoles")
    changes = {"listen 443": f"listen 127.0.0.1:{port}", "/etc/ssl": str(folder)}
    changes |= {f":{8400 + index};": f":{console.port};" for index, console in enumerate(consoles)}
    for documented, ours in changes.items():
        assert documented in server
        server = server.replace(documented, ours)
    paths = " ".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
        f"http {{ access_log access.log; {paths}\n{server}}}"
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            # It writes this file once it listens.
            eventually(lambda: (folder / "nginx.pid").exists() or nginx.poll() is not None)
            assert nginx.poll() is None
            yield f"https://127.0.0.1:{port}"
        finally:
            nginx.terminate()


def _certify(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={NAME}"), timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.DNSName(NAME), x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(names, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "tipstaff.crt").write_bytes(certificate.public_bytes(pem))
    (folder / "tipstaff.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
