"""Secrets of the right form, assembled at run time so that no scanner finds one in the repository."""

import base64
import json
import random
import string

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, alphabet=ALPHANUMERIC, seed=0):
    return "".join(random.Random(f"{length}/{seed}").choices(alphabet, k=length))


def jwt():
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": "1234", "admin": True})
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
    return ".".join([*encoded, noise(43)])


def private_key(kind="RSA ", lines=6):
    body = [noise(64, ALPHANUMERIC + "+/", seed) for seed in range(lines)]
    return "\n".join(
        [f"-----BEGIN {kind}PRIVATE KEY-----", *body, "AQAB==", f"-----END {kind}PRIVATE KEY-----"]
    )


GITHUB = "ghp" + "_" + noise(36)
AWS = "AK" + "IA" + noise(16, string.ascii_uppercase + "234567")
PASSWORD = "hun" + "ter2-" + noise(6)
CARD = " ".join(["4111", "1111", "1111", "1111"])
SECRET = "[REDACTED:tipstaff:secret]"
