"""Finds credentials in text, by their own form or by the name in front of them.

Every search takes linear time: a pattern starts at a fixed word, and never gives back what it has
passed over. docs/reference/masking.md says what is found, and what can't be.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from string import ascii_letters, digits

Span = tuple[int, int]

# Each is a fixed beginning, and what must follow it.
KNOWN_KEYS = (
    ("eyJ", r"[\w-]{12,}+(?:\.[\w-]*+){0,4}+"),  # A JWT, or any other JSON in base64
    ("AKIA|ASIA", r"[A-Z0-9]{16,}+"),  # AWS
    ("ghp_|gho_|ghu_|ghs_|ghr_|github_pat_", r"\w{20,}+"),
    ("glpat-|glptt-|gldt-|glrt-|glcbt-", r"[\w.-]{20,}+"),  # GitLab
    ("xoxa-|xoxb-|xoxc-|xoxe-|xoxp-|xoxr-|xoxs-|xapp-", r"\d[\w-]{9,}+"),  # Slack
    (r"AIza|ya29\.|GOCSPX-", r"[\w.-]{20,}+"),  # Google
    # OpenAI and Anthropic. A name such as sk-learn-nightly-training has no such long word.
    ("sk-", r"(?=[\w-]{0,24}?(?:[A-Z]|[a-z0-9]{24}))[\w-]{20,}+"),
    ("sk_live_|sk_test_|rk_live_|rk_test_|whsec_", r"\w{16,}+"),  # Stripe
    ("hf_|npm_|dckr_pat_|dop_v1_|dapi", r"[A-Za-z0-9]{27}[\w-]*+"),
    ("pypi-AgE", r"[\w-]{20,}+"),
    (r"hvs\.|hvb\.", r"[\w-]{24,}+"),  # Vault
    (r"SG\.", r"[\w-]{22}\.[\w-]{20,}+"),  # SendGrid
)


def _any_known_key() -> re.Pattern[str]:
    """Keys are grouped by their first letter, which makes the search several times as quick."""
    by_letter = defaultdict(list)
    for starts, rest in KNOWN_KEYS:
        for start in starts.split("|"):
            # A key begins a word, or follows an escape such as \n or %20.
            alone = rf"(?<![A-Za-z0-9]{start})|(?<=\\[nrt]{start})|(?<=%\w\w{start})"
            by_letter[start[0]].append(f"{start[1:]}(?:{alone}){rest}")
    forms = (f"{letter}(?:{'|'.join(keys)})" for letter, keys in by_letter.items())
    return re.compile("|".join(forms), re.ASCII)


_KNOWN_KEY = _any_known_key()
SHORTEST_KEY = 15

# masking.py appends this to a text that it cuts, so that a URL or MySQL address still matches.
PASSWORD_END = "@tcp("
_URL_PIECE = r"(?:[^\s@:]++|:(?!//))"
_HOST = r"""[\w.-]++(?::\d++)?[/?#,"']"""
# Each form is searched for only if its hint is in the text. The group that matches is the secret.
_FORMS = {
    "://": re.compile(
        # A password may hold slashes and @. Ports and image tags are not passwords.
        rf"://[^\s/:]*+:(?!\d{{1,5}}/)({_URL_PIECE}++(?:@(?!{_HOST}){_URL_PIECE}*+(?=@))*+)"
        r"@(?!sha256:)"
        # A long user with no password is a token, except in Azure, where it names a container.
        r"|://(\w{20,}+)@(?![\w.]{1,40}\.windows\.net)"
        r"|://hooks\.slack\.com/\w++/([\w/-]++)"
        r"|://discord(?:app)?\.com/api/webhooks/([\w/-]++)"
    ),
    PASSWORD_END: re.compile(r":([^\s:@]++)@tcp\("),
    "-u": re.compile(r"-(?<![\w-]-)(?:u|-user)[ =][\"']?[^\s:]{1,128}+:(?!\d++(?!\S))([^\s\"']++)"),
    "private key": re.compile(
        r"BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-*+((?:[^-]++|-(?!----END ))++)"
    ),
    # A plain word is no token: "bearer token expired", "basic authentication".
    "bearer ": re.compile(r"(?i:bearer) ++(?![A-Z]?[a-z]{1,14}\b(?![+/~-]))([\w.~+/-]{6,}+=*+)"),
    "basic ": re.compile(r"(?i:basic) ++(?![A-Z]?[a-z]++\b|[A-Z]{1,14}\b)([A-Za-z0-9+/]{8,}+=*+)"),
}

_QUOTE = r"""\\{0,7}+["']"""
# Matched against the text in lower case. The name must end here: `secretName` holds no secret.
_SECRET_WORD = (
    r"password|passwd|passphrase|pass(?<![a-z]pass)|pwd|secret|token|credentials?|cookie"
    r"|auth(?<![a-z]auth)|authorization|sig(?<![a-z]sig)|signature|key(?:_base|-data)?"
)
_SECRET_NAME = re.compile(
    rf"""(?P<word>{_SECRET_WORD})\d{{0,2}}+(?:
        (?P<variable>(?:{_QUOTE})?[,\s]{{1,40}}+(?:{_QUOTE})?value(?:{_QUOTE})?:\ *+)
        |(?P<assigned>(?:{_QUOTE})?\ {{0,8}}+(?:=>|:=|=)\ *+)
        |(?P<colon>(?:{_QUOTE})?\ ?:(?!//)\ *+)
        |(?P<flag>\ ++|{_QUOTE},\ ?)
    )""",
    re.VERBOSE,
)
_NAME_CHARACTERS = ascii_letters + digits + "_./-"
_KIND_OF_KEY = re.compile(
    r"(?:api|access|secret|private|account|client|signing|encryption|license|master|ssh|auth)"
    r"[_.-]?\Z"
)
LONGEST_NAME = 64
# Errors say "can't fetch the token: no answer", so after these a colon may lead to mere prose.
_WORDS_OF_PROSE = frozenset(
    {"secret", "token", "credential", "credentials", "auth", "authorization", "signature", "pass"}
)
_PROSE = re.compile(
    r"(?:[A-Z]?[a-z]{1,14}(?:'t)?|[1-5]\d\d):? +\S"
    r"|(?i:unauthorized|forbidden|expired|denied|timeout|invalid|eof)\b"
    rf"|{_QUOTE}[a-z0-9./-]{{1,253}}+{_QUOTE} not found"
)
_NO_VALUE = re.compile(
    r"-|(?:is|was|must|not|and|or|to|for|flag|option|argument|requires|cannot)(?: |\Z)"
)
_VALUE = re.compile(
    rf"""(?:\[(?={_QUOTE}))?(?:
        (?P<quote>{_QUOTE})(?P<quoted>(?:(?!(?<!\\)(?P=quote)).)*+)
        |(?!\{{|(?:true|false|null|YES|NO)\b)(?:(?i:bearer|basic|token|negotiate)\ ++)?
        # Punctuation may be part of a password, so it ends one only where a text goes on.
        (?P<bare>(?:
            [^\s,;&)\]}}"'\\]++
            |[,;&](?![\w.-]{{1,64}}+[=:]|\s|\Z)
            |(?![)\]}}"'\\]{{1,16}}+(?:[\s.,:;/(\[]|\Z))[)\]}}"'\\]
        )++)
    )""",
    re.VERBOSE | re.DOTALL,
)
_LOWER_CASE = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def find_credentials(text: str) -> list[Span]:
    """Where they are, in no order. Spans may overlap."""
    # lower() can change the length of text that is not ASCII.
    lowered = text.lower() if text.isascii() else text.translate(_LOWER_CASE)
    spans = [key.span() for key in _KNOWN_KEY.finditer(text)]
    for hint, form in _FORMS.items():
        if hint in lowered:
            spans += (found.span(found.lastindex or 0) for found in form.finditer(text))
    spans += _named_values(text, lowered)
    return spans


def may_hold_credentials(text: str) -> bool:
    """A quick test that nearly all names, ids and phases fail."""
    if ":" in text or "=" in text or " " in text:
        return True
    return len(text) >= SHORTEST_KEY and _KNOWN_KEY.search(text) is not None


def _named_values(text: str, lowered: str) -> Iterator[Span]:
    position = 0
    while name := _SECRET_NAME.search(lowered, position):
        position = name.end()
        if _leads_to_secret(text, name) and (value := _VALUE.match(text, position)):
            position = value.end()
            if value[part := "quoted" if value["quote"] else "bare"]:
                yield value.span(part)


def _leads_to_secret(text: str, name: re.Match[str]) -> bool:
    before = text[max(name.start() - LONGEST_NAME, 0) : name.start()]
    start = before[len(before.rstrip(_NAME_CHARACTERS)) :]
    word, separator = name["word"], name[name.lastgroup or 0]
    if word.startswith("key") and not _KIND_OF_KEY.search(start.lower()):
        # By itself, a key is mostly that of a map, a taint or a file in a bucket.
        in_query = not start and before.endswith(("?", "&"))
        if not (in_query or (start.endswith("_") and start.isupper())):
            return False
    if name["flag"]:
        return start.startswith("-") and not _NO_VALUE.match(text, name.end())
    if not name["colon"]:
        return True
    value_is_quoted = text.startswith(('"', "'", "\\", "["), name.end())
    if separator == ":" and not value_is_quoted and ("/" in start or word == "auth"):
        return False  # An image and its tag, or a host and its port.
    in_sentence = before.removesuffix(start).rstrip(" \"'")[-1:].isalnum()
    may_be_prose = in_sentence and word in _WORDS_OF_PROSE and separator.endswith(" ")
    return not (may_be_prose and not start.endswith("_") and _PROSE.match(text, name.end()))
