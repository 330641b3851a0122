"""What is masked in a text, and what is left as it was."""

from random import Random

import pytest

from runwake_schemas import NAME_LIMIT, bounded_id, clip
from runwake_watcher.masking import masked, safe_id, safe_label, safe_text
from tests.support.caps import capped
from tests.support.credentials import KEYS, PASSWORD, private_key

# Each has a secret in place of §.
FORMS = [
    "can't reach postgres://app:§@db:5432/orders",
    "redis://:§@cache",
    "smtp://me@example.com:§@mail",
    "load(0:https://me:§@host/a?to=b@c)",
    "dial app:§@tcp(db:3306)/orders",
    "curl -u me:§ https://host",
    "exec: run --token=§ --verbose",
    "run --password § --verbose",
    "run -db-password '§' now",
    '["run", "--api-key", "§", "now"]',
    "api_key: § rejected",
    "login failed with password: §",
    "bad token: §",
    '{"secret":"§","user":"me"}',
    '{"clientSecret" : "§"}',
    r"body {\"password\":\"§\",\"user\":\"me\"}",
    "{'access_token': '§'}",
    "GET https://host/a?user=me&access_token=§&page=2: 403",
    "GET https://host/a?key=§&page=2",
    "https://host/blob?sv=1&sig=§",
    "https://host/a?X-Amz-Signature=§&X-Amz-Date=1",
    "DB_PASSWORD=§ DB_HOST=db",
    "PGPASSWORD=§ psql",
    "AWS_SECRET_ACCESS_KEY = §",
    "FERNET_KEY=§",
    "Server=db;Pwd=§;Database=orders",
    "AccountKey=§;EndpointSuffix=example",
    "step(0:password:§,user:me).inner",
    "step(0:token:§)(1)",
    "EnvVar{Name:DB_PASSWORD,Value:§,ValueFrom:nil,}",
    '{"name":"API_TOKEN","value":"§"}',
    "- name: DB_PASSWORD\n  value: §\n",
    "Authorization: Bearer §",
    "authorization: basic §",
    '{"Authorization":["§"]}',
    "X-Api-Key: §",
    "sent Bearer § to it",
    "sent BEARER § to it",
    "sent Basic § to it",
    "İİİİ password=§ é",
    "https://hooks." + "slack.com/services/§",
    "bad key " + private_key("§") + " given",
    private_key("§", kind=""),
]
HARMLESS = [
    'secret "db" not found',
    'secrets "db-password" not found',
    "couldn't find key password in Secret ns/db",
    'MountVolume.SetUp failed for volume "token" : secret "api-token" not found',
    'failed to get secret: secrets "db" is forbidden',
    'failed to get secret: "db" not found',
    "failed to fetch anonymous token: unexpected status: 403 Forbidden",
    "failed to fetch oauth token: 401 Unauthorized",
    "failed to fetch token: unauthorized",
    "pull access denied: no basic auth credentials",
    "basic authentication is off; the bearer token has expired",
    'Bearer realm="https://host/token",service="registry"',
    "Access denied for user 'app'@'db' (using password: YES)",
    'Back-off pulling image "example.com/team/vault-token:1.2"',
    'Failed to pull image "team/auth": rpc error: code = NotFound',
    "docker://nginx:1.27@sha256:0123456789abcdef",
    "dial tcp auth:8080: connection refused",
    "https://host:8443/users/me@example.com",
    "ssh://git@example.com/team/repository",
    "abfss://rawdatalandingzone2027@account.dfs.core.windows.net/a",
    "the flag --token is required",
    "run --password-file /etc/db --user 1000:1000 --token --verbose",
    "secretName=db tokenizer=bert max_tokens=5 bypass=yes author=me",
    "automountServiceAccountToken: false",
    '{"secret":{"secretName":"db"}}',
    "1 node(s) had untolerated taint {key: gpu}",
    "copy(0:bucket:lake,key:raw/2027/a.parquet)",
    "sk-learn-nightly-training-pipeline-1234567890",
    "task-AbCdEfGhIjKlMnOpQrStUvWxYz",
    "hf_transformers_fine_tuning_of_a_large_model",
    "rotate-token(0:eu-west).fetch-secret(1)",
]


@pytest.mark.parametrize("form", FORMS)
def test_only_the_secret_is_masked(form):
    assert safe_text(form.replace("§", PASSWORD)) == form.replace("§", "***")


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("form", ["§", "got '§', which is wrong", "step(0:§)", r"line\n§", "a%20§"])
def test_a_well_known_key_is_masked_wherever_it_stands(kind, form):
    assert safe_text(form.replace("§", KEYS[kind])) == form.replace("§", "***")


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("https://me:§@host/a", "p@ss:w/rd#1"),
        ("https://§@host/a", "0123456789abcdef" * 2),
        ("password=§ next", "a,b;c&d)e\"f'g"),
        ('password="§" next', r"two words and a \" quote"),
        ('cut short: password="§', "no closing quote"),
        (private_key("§").partition("-----END")[0], "\nProc-Type: 4\nabc\ndef"),
        ("DB_TOKEN: § was refused", "swordfish"),
        ("token: § was refused", "swordfish"),
    ],
)
def test_an_odd_secret_is_masked_whole(form, secret):
    assert safe_text(form.replace("§", secret)) == form.replace("§", "***")


@pytest.mark.parametrize("text", HARMLESS)
def test_a_text_with_no_secret_stays_as_it_is(text):
    assert (safe_text(text), safe_id(text)) == (text, text)


def test_a_labels_key_can_give_its_value_away():
    assert safe_label("example.com/api-token", "abc") == ("example.com/api-token", "***")
    assert safe_label("team", KEYS["github"]) == ("team", "***")
    assert safe_label("example.com/secret-name", "db") == ("example.com/secret-name", "db")


@pytest.mark.parametrize("seed", range(10))
def test_no_part_of_a_secret_survives_any_surroundings_or_cut(seed):
    random = Random(seed)
    for _ in range(300):
        # These letters are in no form, so one that shows is part of a secret.
        secret = "".join(random.choices("ZJ", k=random.choice([12, 40, 5000]))) + "7"
        parts = random.choices(HARMLESS, k=3) + random.choices(FORMS, k=3)
        random.shuffle(parts)
        text, limit = " ".join(parts).replace("§", secret), random.randint(20, 400)
        shown = safe_text(text, limit)
        assert len(shown) <= limit
        for result in (shown, safe_id(text), masked(text)):
            assert not set("ZJ") & set(result), text[:500]


@pytest.mark.parametrize("length", [10, NAME_LIMIT, NAME_LIMIT + 1, 5000])
def test_text_and_ids_with_no_secret_are_cut_as_ever(length):
    text = ("step 1: a=b " * length)[:length]
    assert (safe_id(text), safe_text(text, NAME_LIMIT)) == (
        bounded_id(text),
        clip(text, NAME_LIMIT),
    )


@pytest.mark.parametrize("padding", [0, 240, 5000])
def test_ids_that_differ_only_in_a_secret_stay_apart(padding):
    ids = {safe_id(f"token={secret} {'x' * padding}") for secret in ("one", "two")}
    assert len(ids) == 2
    assert all(each.startswith("token=*** ") and len(each) <= NAME_LIMIT for each in ids)


@pytest.mark.parametrize(
    "piece",
    [
        *(
            "://a:",
            "://a:b@",
            "://a",
            "a:",
            "@",
            "-u a",
            "sk-",
            "ey" + "J",
            "SG.",
            "hf_",
            " ",
            "\\",
        ),
        *("token", "token: a ", 'token="', "token=)", "token=,", "token,", "--token ", "Bearer "),
        *("Basic a", "BEGIN ", "-", ")", "a", "'", ","),
    ],
)
def test_the_search_is_linear(piece):
    for start in ("", "://a:", "token=", "Bearer ", "token"):
        text = start + piece * (100_000 // len(piece)) + " @tcp( PRIVATE KEY -u"
        with capped(cpu_seconds=10):
            assert masked(f"pwd=a {text}").startswith("pwd=*** ")
