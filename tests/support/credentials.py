"""Made-up credentials, put together here so that no scanner takes them for live ones."""

PASSWORD = "Tr0ub4dor"
_NOISE = "Zq8xW2mN5vB7cK1jH4gF6dS9aP3oI0uYtR"

KEYS = {
    "jwt": ".".join(["ey" + "J" + _NOISE[:17], "ey" + "J" + _NOISE, _NOISE[::-1]]),
    "aws": "AK" + "IA" + _NOISE[:16].upper(),
    "github": "gh" + "p_" + _NOISE,
    "github, fine-grained": "github" + "_pat_" + f"{_NOISE}_{_NOISE}",
    "gitlab": "gl" + "pat-" + _NOISE[:20],
    "slack": "xo" + "xb-" + f"1234-5678-{_NOISE}",
    "slack, in lower case": "xo" + "xb-" + "1234-5678-abcdefgh",
    "google": "AI" + "za" + _NOISE,
    "google, access": "ya" + "29." + _NOISE,
    "openai": "sk" + "-proj-" + _NOISE,
    "anthropic": "sk" + "-ant-api03-" + _NOISE,
    "stripe": "sk" + "_live_" + _NOISE[:24],
    "hugging face": "hf" + "_" + _NOISE,
    "npm": "np" + "m_" + _NOISE,
    "pypi": "py" + "pi-AgE" + _NOISE,
    "vault": "hv" + "s." + _NOISE,
}


def private_key(body, kind="RSA "):
    label = kind + "PRIVATE" + " KEY"
    return f"-----BEGIN {label}-----{body}-----END {label}-----"
