"""Which ID tokens are taken, whom they stand for, and what follows when the keys change."""

import asyncio
import time

import jwt
import pytest

from runwake.doctor import examine
from runwake.doctor.sign_in import check_issuer
from runwake_processor.api.auth import issuer
from runwake_processor.api.auth.errors import BadTokenError, ForeignTokenError
from runwake_processor.api.auth.id_tokens import IdTokens, user_of
from runwake_processor.api.auth.settings import AccessSettings, OidcSettings
from runwake_runtime.errors import OutageError, UserError
from tests.support.identity import CLIENT, Key, Provider
from tests.support.waiting import eventually_async

URL = "https://login.example"
EMAIL = {"username_claim": "email"}
GROUPS = {"username_prefix": "-", "groups_claim": "groups"}


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(issuer, "PAUSE_SECONDS", 0)
    with Provider() as running:
        yield running


@pytest.fixture
def tokens(provider):
    return IdTokens(OidcSettings(issuer_url=provider.url, client_ids=[CLIENT, "kubectl"]))


@pytest.mark.parametrize(
    ("settings", "claims", "name", "groups"),
    [
        ({}, {"groups": ["ml"]}, f"{URL}#ann", []),
        ({"username_prefix": "sso:"}, {}, "sso:ann", []),
        (EMAIL, {"email": "a@b"}, "a@b", []),
        (EMAIL, {"email": "a@b", "email_verified": True}, "a@b", []),
        (GROUPS, {"email_verified": False}, "ann", []),
        (GROUPS, {"groups": "ml"}, "ann", ["ml"]),
        (GROUPS, {"groups": ["system:masters", "ml", "system:nodes"]}, "ann", ["ml"]),
        (GROUPS | {"groups_prefix": "system"}, {"groups": [":masters"]}, "ann", []),
        (GROUPS | {"groups_prefix": "a:"}, {"groups": ["system:x"]}, "ann", ["a:system:x"]),
        (GROUPS | {"required_claims": ["hd=a=b"]}, {"hd": "a=b"}, "ann", []),
    ],
)
def test_a_user_is_named_as_the_api_server_would(settings, claims, name, groups):
    user = user_of({"sub": "ann"} | claims, OidcSettings(issuer_url=URL, **settings))
    assert (user.username, user.groups) == (name, (*groups, "system:authenticated"))


@pytest.mark.parametrize(
    ("settings", "claims", "said"),
    [
        (EMAIL, {}, "has no email"),
        (EMAIL, {"email": ""}, "has no email"),
        (EMAIL, {"email": ["a@b"]}, "has no email"),
        (EMAIL, {"email": "a@b", "email_verified": False}, "not verified"),
        (EMAIL, {"email": "a@b", "email_verified": "false"}, "not verified"),
        (EMAIL, {"email": "system:kube-scheduler"}, "may not name"),
        (GROUPS, {"sub": "system:serviceaccount:ml:default"}, "may not name"),
        (GROUPS, {"groups": [7]}, "list of names"),
        (GROUPS, {"groups": {"ml": True}}, "list of names"),
        ({"required_claims": ["hd=a"]}, {}, "hd is not the required"),
        ({"required_claims": ["hd=a"]}, {"hd": "b"}, "hd is not the required"),
    ],
)
def test_claims_that_name_nobody_safely_are_refused(settings, claims, said):
    with pytest.raises(BadTokenError, match=said):
        user_of({"sub": "ann"} | claims, OidcSettings(issuer_url=URL, **settings))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"issuer_url": ""}, "needs --oidc-issuer-url"),
        ({"client_ids": ()}, "--oidc-client-id"),
        ({"issuer_url": "login.example"}, "must look like https"),
        ({"issuer_url": "http://login.example"}, "must look like https"),
        ({"issuer_url": "https://me:hunter2@login.example"}, "must look like https"),
        ({"issuer_url": f"{URL}\n"}, "must look like https"),
        ({"required_claims": ["hd"]}, "CLAIM=VALUE"),
        ({"required_claims": ["hd=a", "hd=b"]}, "each claim once"),
        ({"ca_file": "/nonexistent"}, "--oidc-ca-file: No such file"),
        ({"ca_file": __file__}, "no PEM certificate"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(settings, said):
    usual = {"issuer_url": URL, "client_ids": [CLIENT]}
    with pytest.raises(UserError, match=said):
        AccessSettings(clusters=["east"], oidc=OidcSettings(**usual | settings))


def test_sign_in_needs_a_cluster_to_decide():
    with pytest.raises(UserError, match="--auth-kubernetes"):
        AccessSettings(oidc=OidcSettings(issuer_url=URL, client_ids=[CLIENT]))


async def test_a_token_is_taken_as_providers_make_them(provider, tokens):
    provider.keys += [Key("PS256"), Key()]
    unnamed = Key()
    unnamed.id, unnamed.private = None, provider.keys[-1].private
    ahead = int(time.time()) + 30
    for token in (
        *map(provider.token, (*provider.keys, unnamed)),
        provider.token(aud=["another", "kubectl"]),
        provider.token(iat=ahead, nbf=ahead),
    ):
        assert (await tokens.user(token)).username == f"{provider.url}#ann"


@pytest.mark.parametrize(
    ("claims", "said"),
    [
        ({"exp": 1}, "has expired"),
        ({"exp": None}, 'missing the "exp"'),
        ({"exp": "soon"}, "must be an integer"),
        ({"nbf": 2**40}, "not valid yet"),
    ],
)
async def test_a_token_outside_its_time_is_refused(provider, tokens, claims, said):
    with pytest.raises(BadTokenError, match=said):
        await tokens.user(provider.token(**claims))


async def test_an_old_token_is_called_expired_although_its_key_is_gone(provider, tokens):
    with pytest.raises(BadTokenError, match="has expired"):
        await tokens.user(provider.token(Key(), exp=1))


async def test_a_token_that_was_taken_ends_with_its_expiry(provider, tokens, monkeypatch):
    end = int(time.time()) + 600
    token = provider.token(exp=end)
    await tokens.user(token)
    monkeypatch.setattr(time, "time", lambda: end)
    with pytest.raises(BadTokenError, match="has expired"):
        await tokens.user(token)


async def test_what_is_not_for_runwake_is_told_apart_without_asking_the_provider(provider, tokens):
    others = [{"iss": URL}, {"iss": None}, {"aud": "another"}, {"aud": None}]
    texts = ["word", "a.b.c", "é.é.é", f"east/{provider.token()}"]
    for token in (*(provider.token(**claims) for claims in others), *texts):
        with pytest.raises(ForeignTokenError):
            await tokens.user(token)
    assert provider.asked == []


async def test_only_the_providers_own_keys_sign(provider, tokens):
    [own], stranger, namesake, other_kind = provider.keys, Key(), Key("RS256"), Key()
    namesake.id = other_kind.id = own.id
    for token in (
        *map(provider.token, (stranger, namesake, other_kind)),
        provider.token().rpartition(".")[0] + ".",
        jwt.encode(provider.claims(), None, "none", {"kid": own.id}),
        jwt.encode(provider.claims(), own.public()["n"], "HS256", {"kid": own.id}),
    ):
        with pytest.raises(BadTokenError, match="is not signed"):
            await tokens.user(token)


async def test_a_new_key_works_at_once_and_many_ask_for_it_together(provider, tokens):
    await tokens.user(provider.token())
    provider.keys.append(Key())
    provider.asked.clear()
    await asyncio.gather(*(tokens.user(provider.token(sub=f"user{n}")) for n in range(50)))
    assert 1 <= provider.asked.count("/keys") <= 2


async def test_a_withdrawn_key_stops_working(provider, tokens, monkeypatch):
    monkeypatch.setattr(issuer, "REFRESH_SECONDS", 0.01)
    [old] = provider.keys
    await tokens.user(provider.token())
    provider.keys = [Key()]
    refreshing = asyncio.create_task(tokens.issuer.keep_fresh())

    async def withdrawn():
        return not await tokens.issuer.keys_named(old.id)

    await eventually_async(withdrawn)
    refreshing.cancel()
    with pytest.raises(BadTokenError, match="not signed by a key"):
        await tokens.user(provider.token(old, sub="bob"))


async def test_an_outage_spares_known_keys_and_is_no_bad_token(provider, tokens):
    await tokens.user(provider.token())
    provider.keys.append(Key())
    provider.down = True
    new = provider.token()
    with pytest.raises(OutageError, match="answered 503"):
        await tokens.user(new)
    assert await tokens.user(provider.token(provider.keys[0], sub="bob"))
    provider.down = False
    assert await tokens.user(new)


@pytest.mark.parametrize(
    ("discovery", "verdict", "said"),
    [
        (lambda url: {}, "ok", "gives its signing keys"),
        (lambda url: {"issuer": f"{url}/"}, "failed", "use that as --oidc-issuer-url"),
        (lambda url: {"jwks_uri": "/keys"}, "failed", "over HTTPS"),
        (lambda url: {"jwks_uri": url}, "failed", "missing required field `keys`"),
    ],
)
async def test_the_doctor_says_what_is_wrong_with_a_provider(provider, discovery, verdict, said):
    provider.discovery |= discovery(provider.url)
    [check] = (await examine({"": lambda: check_issuer(provider.url, None)}))[""]
    assert check.verdict == verdict and said in "".join(check.lines())
