"""Made-up keys of common shapes. They are built here, so that the repository holds nothing that looks like one."""

import base64
import json
import random
import string

ALNUM = string.ascii_letters + string.digits
URL_SAFE, BASE64, HEX = ALNUM + "-_", ALNUM + "+/", "0123456789abcdef"
UPPER, DIGITS = string.ascii_uppercase + "234567", string.digits


def made_up_keys(seed):
    """Return for each shape the words that come before the key, and the key."""
    choices = random.Random(seed).choices

    def some(count, alphabet=ALNUM):
        return "".join(choices(alphabet, k=count))

    def encoded(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    fence = "-----{} RSA PRIVATE " + "KEY-----"
    unnamed = {
        "anthropic": "-".join(["sk", "ant", "api03", some(93, URL_SAFE) + "AA"]),
        "claude code": "-".join(["sk", "ant", "oat01", some(93, URL_SAFE) + "AA"]),
        "openai": "-".join(["sk", "proj", some(156, URL_SAFE)]),
        "aws id": "AKIA" + some(16, UPPER),
        "github": "ghp_" + some(36),
        "github fine-grained": "_".join(["github", "pat", some(22), some(59)]),
        "gitlab": "glpat-" + some(20),
        "slack": "-".join(["xoxb", some(12, DIGITS), some(13, DIGITS), some(24)]),
        "stripe": "_".join(["sk", "live", some(24)]),
        "google": "AIza" + some(35, URL_SAFE),
        "npm": "npm_" + some(36),
        "hugging face": "hf_" + some(34, string.ascii_letters),
        "sendgrid": ".".join(["SG", some(22, URL_SAFE), some(43, URL_SAFE)]),
        "digitalocean": "_".join(["dop", "v1", some(64, HEX)]),
        "jwt": ".".join([encoded({"alg": "HS256", "typ": "JWT"}), encoded({"sub": some(12)}), some(43, URL_SAFE)]),
        "private key": "\n".join([fence.format("BEGIN"), *(some(64, BASE64) for _ in range(12)), fence.format("END")]),
        "connection string": "postgresql://" + ":".join(["app", some(20)]) + "@db.garden.internal:5432/shop",
    }
    named = {
        "aws secret": ("AWS_SECRET_ACCESS_KEY=", some(40, BASE64)),
        "password": ("DB_PASSWORD=", some(24)),
        "bearer": ("Authorization: Bearer ", some(40)),
    }
    return {shape: ("", key) for shape, key in unnamed.items()} | named
