"""Who an OpenID Connect ID token stands for, named as kube-apiserver would name them.

Unlike there, no setting lets an identity provider claim one of Kubernetes' own `system:` names.
"""

import contextlib
import time
from typing import Any

import jwt
import msgspec
from async_lru import alru_cache

from runwake_processor.api.auth.errors import BadTokenError, ForeignTokenError
from runwake_processor.api.auth.issuer import Issuer
from runwake_processor.api.auth.kubernetes import REVIEW_SECONDS, User
from runwake_processor.api.auth.settings import OidcSettings

ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
# How far the provider's clock may be ahead. An expired token gets no such grace.
SKEW_SECONDS = 60
RESERVED = "system:"
EXPIRED = "the ID token has expired"


class IdTokens:
    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self.issuer = Issuer(settings)
        # An open stream shows its token again for every change.
        self._verified = alru_cache(1024, ttl=REVIEW_SECONDS)(self._verify)

    async def user(self, token: str) -> User:
        """Raises BadTokenError, or OutageError if only the provider could tell."""
        user, expires_at = await self._verified(token)
        if time.time() >= expires_at:
            raise BadTokenError(EXPIRED)
        return user

    async def _verify(self, token: str) -> tuple[User, int]:
        header, claimed = self._unverified(token)
        # First, as the key of an old token may be gone, which would be the wrong thing to say.
        if isinstance(end := claimed.get("exp"), int) and time.time() >= end:
            raise BadTokenError(EXPIRED)
        if header.get("alg") not in ALGORITHMS:
            raise BadTokenError("the ID token is not signed with RSA or ECDSA")
        for key in await self.issuer.keys_named(header.get("kid")):
            if claims := self._claims_if_signed(token, key):
                return user_of(claims, self._settings), int(claims["exp"])
        raise BadTokenError("the ID token is not signed by a key of its issuer")

    def _unverified(self, token: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """The header and claims of a token that says it is for runwake. Good only for refusing."""
        settings = self._settings
        try:
            unverified = jwt.decode_complete(
                token,
                issuer=settings.issuer_url,
                audience=settings.client_ids,
                options={"verify_signature": False, "verify_iss": True, "verify_aud": True},
            )
        except jwt.InvalidAudienceError:
            raise ForeignTokenError("it was made for another client") from None
        except jwt.InvalidIssuerError:
            raise ForeignTokenError("it is from another issuer") from None
        except jwt.PyJWTError:
            raise ForeignTokenError("it is no ID token") from None
        return unverified["header"], unverified["payload"]

    def _claims_if_signed(self, token: str, key: jwt.PyJWK) -> dict[str, Any] | None:
        try:
            return jwt.decode(
                token,
                key,
                ALGORITHMS,
                issuer=self._settings.issuer_url,
                audience=self._settings.client_ids,
                leeway=SKEW_SECONDS,
                options={"require": ["exp"]},
            )
        except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
            return None
        except jwt.ImmatureSignatureError:
            raise BadTokenError("the ID token is not valid yet; check the clocks") from None
        except jwt.PyJWTError as error:
            raise BadTokenError(f"the ID token is not valid: {error}") from None


def user_of(claims: dict[str, Any], settings: OidcSettings) -> User:
    for claim, value in settings.required().items():
        if claims.get(claim) != value:
            raise BadTokenError(f"the ID token's {claim} is not the required one")
    name = claims.get(settings.username_claim)
    if not (name and isinstance(name, str)):
        raise BadTokenError(f"the ID token has no {settings.username_claim} to name its user")
    if settings.username_claim == "email" and claims.get("email_verified", True) is not True:
        raise BadTokenError("the ID token's email is not verified")
    if (name := settings.prefix_of_users() + name).startswith(RESERVED):
        raise BadTokenError(f"an ID token may not name a user of {RESERVED}")
    groups = (settings.groups_prefix + group for group in _groups(claims, settings.groups_claim))
    allowed = [group for group in groups if not group.startswith(RESERVED)]
    return User(name, groups=(*allowed, "system:authenticated"))


def _groups(claims: dict[str, Any], claim: str | None) -> list[str]:
    given = claims.get(claim) if claim else None
    with contextlib.suppress(msgspec.ValidationError):
        return msgspec.convert([given] if isinstance(given, str) else given or [], list[str])
    raise BadTokenError(f"the ID token's {claim} is neither a name nor a list of names")
