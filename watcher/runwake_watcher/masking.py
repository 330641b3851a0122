"""Makes a cluster's text fit to leave the watcher: credentials masked first, and only then cut."""

from hashlib import blake2b
from typing import overload

from runwake_schemas import NAME_LIMIT, TEXT_LIMIT, WORD_LIMIT, bounded_id, clip
from runwake_schemas.fields import CUT_MARK
from runwake_watcher.credentials import PASSWORD_END, Span, find_credentials, may_hold_credentials
from runwake_watcher.limits import text_cache

MASK = "***"
# How far past a cut the search goes, to know a credential of which only the start would show.
LOOKAHEAD = 1024
# A label's key is a 253-character prefix, a slash and a 63-character name.
LABEL_KEY_LIMIT = 317
# Ray quotes up to 20,000 characters of a job's log.
LONGEST_LOG = 32_768


def masked(text: str) -> str:
    """For text that is about to be split, which could part a secret from what gives it away."""
    return _masked(text) if may_hold_credentials(text) else text


@overload
def safe_text(text: str, limit: int = ...) -> str: ...
@overload
def safe_text(text: None, limit: int = ...) -> None: ...
def safe_text(text: str | None, limit: int = TEXT_LIMIT) -> str | None:
    if not text:
        return text
    if len(text) <= limit:
        return clip(_masked(text), limit) if may_hold_credentials(text) else text
    searched = text[: limit + LOOKAHEAD]
    if len(searched) < len(text):
        # A password is known by the `@host` after it, which may lie beyond the cut.
        searched += PASSWORD_END
    shown = _without(text[: limit - len(CUT_MARK)], find_credentials(searched))
    return clip(shown + CUT_MARK, limit)


def safe_ends(text: str | None) -> str | None:
    """For text that may quote a log. It is cut in the middle, as the error comes last."""
    if not text or not TEXT_LIMIT < len(text) <= LONGEST_LOG:
        return safe_text(text)
    shown, half = masked(text), (TEXT_LIMIT - len(CUT_MARK)) // 2
    return shown if len(shown) <= TEXT_LIMIT else shown[:half] + CUT_MARK + shown[-half:]


@text_cache(1024)
def safe_word(word: str | None) -> str | None:
    """For a phase or a reason, of which there are few."""
    return safe_text(word, WORD_LIMIT)


@text_cache(8192)
def safe_name(name: str | None) -> str | None:
    """For a name that comes again and again, as a node's does."""
    return safe_text(name, NAME_LIMIT)


def safe_id(identity: str) -> str:
    """An identifier as a Name. Those that differ, even if only in a secret, stay different."""
    if len(identity) <= NAME_LIMIT and not may_hold_credentials(identity):
        return identity
    shown = safe_text(identity, NAME_LIMIT)
    if shown == clip(identity, NAME_LIMIT):
        return bounded_id(identity)
    # Not the quick hash of `bounded_id`, from which the masked secret could be worked out.
    digest = blake2b(identity.encode(), digest_size=8).hexdigest()
    return f"{shown[: NAME_LIMIT - len(digest) - 1]}~{digest}"


@text_cache(4096)
def safe_label(key: str, value: str) -> tuple[str, str]:
    """A label's key may say that its value is a secret."""
    key, value = safe_text(key, LABEL_KEY_LIMIT), safe_text(value, WORD_LIMIT)
    return key, MASK if masked(f"{key}={value}").endswith(f"={MASK}") else value


# Many pods wait with the same message, and repeat it in each update.
@text_cache(1024)
def _masked(text: str) -> str:
    return _without(text, find_credentials(text))


def _without(text: str, spans: list[Span]) -> str:
    kept: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if position <= start < len(text):
            kept += (text[position:start], MASK)
        position = max(position, end)
    return "".join(kept) + text[position:]
