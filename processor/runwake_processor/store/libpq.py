"""What psql would make of a URL. Each libpq parameter is honoured or refused by name.

asyncpg alone sends those that it does not know to the server, lets the URL's first half outrank
its query, and overlooks most of the PG* variables and of a service file.
"""

import configparser
import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from runwake_runtime.errors import UserError

Parameters = dict[str, str]

FOR_ASYNCPG = {
    *("host", "port", "dbname", "user", "password", "passfile", "target_session_attrs"),
    *("sslmode", "sslrootcert", "sslcrl", "sslcert", "sslkey", "sslpassword", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "krbsrvname", "gsslib"),
    *("options", "application_name"),
}
FOR_THE_SOCKET = {
    "keepalives_idle": "TCP_KEEPIDLE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
NUMBERS = {"connect_timeout", "keepalives", *FOR_THE_SOCKET}
# runwake names itself, and always speaks protocol 3.0 in UTF-8, uncompressed.
MOOT = {"fallback_application_name", "max_protocol_version", "client_encoding", "sslcompression"}
# asyncpg lacks these. Each is taken only with a value that asks for nothing.
LACKING: dict[str, tuple[str, ...]] = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "gssdelegation": ("0",),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
    "load_balance_hosts": ("disable",),
    "min_protocol_version": ("3.0",),
    "replication": ("0", "false", "no", "off"),
    **dict.fromkeys(("hostaddr", "require_auth", "requirepeer", "sslcrldir", "sslkeylogfile"), ()),
    **dict.fromkeys(("oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope"), ()),
    **dict.fromkeys(("scram_client_key", "scram_server_key"), ()),
}
KNOWN = {"service", *FOR_ASYNCPG, *NUMBERS, *MOOT, *LACKING}
VARIABLES = {
    name: f"PG{name.replace('_', '').upper()}"
    for name in KNOWN - {"fallback_application_name", "replication", "sslpassword", "sslkeylogfile"}
    if not name.startswith(("keepalives", "tcp_", "oauth_", "scram_"))
} | {
    "dbname": "PGDATABASE",
    "application_name": "PGAPPNAME",
    "connect_timeout": "PGCONNECT_TIMEOUT",
}
OLD_SPELLINGS = {
    ("ssl", "true"): ("sslmode", "require"),
    ("requiressl", "1"): ("sslmode", "require"),
    ("requiressl", "0"): ("sslmode", "prefer"),
}
VERIFY = "sslmode=verify-full"


def read_url(url: str) -> Parameters:
    """Only what the URL itself says."""
    with suppress(ValueError):
        parts = urlsplit(url)
        # To libpq a plus is no space.
        text = parts.query.rstrip("&").replace("+", "%2B")
        query = parse_qsl(text, keep_blank_values=True, strict_parsing=True)
        places = [urlsplit(f"//{each}") for each in parts.netloc.rpartition("@")[2].split(",")]
        ports = [str(each.port or "") for each in places]
        given = {
            "user": parts.username,
            "password": parts.password,
            "host": ",".join(filter(None, (each.hostname for each in places))),
            "port": ",".join(ports) if any(ports) else "",
            "dbname": parts.path[1:],
        }
        if (
            parts.scheme in ("postgres", "postgresql")
            and all(each.port != 0 for each in places)
            # Each of these is what an unencoded password leaves behind.
            and parts.netloc.count("@") <= 1
            and not ("#" in url or "@" in parts.path)
            and not any("@" in name + value for name, value in query if name not in KNOWN)
        ):
            parameters = {name: unquote(value) for name, value in given.items() if value}
            for pair in query:
                name, value = OLD_SPELLINGS.get(pair, pair)
                parameters["dbname" if name == "database" else name] = value
            # An empty sslmode is a variable that was not filled in, and must not mean `prefer`.
            return {name: v for name, v in parameters.items() if v or name == "sslmode"}
    raise UserError(
        "the database URL must look like postgresql://user:password@host:5432/name, "
        "with special characters percent-encoded"
    )


def complete(given: Parameters, environment: Mapping[str, str] = os.environ) -> Parameters:
    """Adds what the service file and then the environment say, and checks it all."""
    found = {name: (value, "the database URL") for name, value in given.items()}
    if service := given.get("service") or environment.get("PGSERVICE"):
        for name, value in _read_service(service, environment).items():
            found.setdefault(name, (value, f"the service {service}"))
    for name, variable in VARIABLES.items():
        if environment.get(variable):
            found.setdefault(name, (environment[variable], variable))
    if environment.get("PGREQUIRESSL") == "1":
        found.setdefault("sslmode", ("require", "PGREQUIRESSL"))
    for name, (value, source) in found.items():
        if fault := _fault(name, value, found.get("sslmode", ("", ""))[0]):
            raise UserError(f"{source} sets {fault}")
    parameters = {name: value for name, (value, _) in found.items()}
    if parameters.get("sslrootcert") == "system":
        if not (bundle := ssl.get_default_verify_paths().cafile):
            raise UserError("sslrootcert=system found no authorities; set SSL_CERT_FILE to them")
        parameters |= {"sslrootcert": bundle, "sslmode": "verify-full"}
    return parameters


def _fault(name: str, value: str, sslmode: str) -> str | None:
    if name not in KNOWN:
        near = get_close_matches(name, KNOWN, n=1)
        fix = f"did you mean {near[0]}?" if near else "put a server's setting in `options`"
        return f"{name!r}, which is no parameter of PostgreSQL's clients; {fix}"
    if name in LACKING and value not in LACKING[name]:
        # Only those that take no value at all may hold a secret.
        shown = f"{name}={value}" if LACKING[name] and value.isprintable() else name
        fix = "put the address in host" if name == "hostaddr" else "remove it"
        if name in ("channel_binding", "gssencmode", "require_auth"):
            fix = f"remove it, and verify the server with {VERIFY} and sslrootcert"
        return f"{shown}, which runwake does not support; {fix}"
    if name == "sslmode" and not value:
        return f"an empty sslmode; set {VERIFY}, or another"
    if name in NUMBERS and not (value.isdecimal() and len(value) < 10):
        return f"{name} to {value!r}; give a whole number"
    if (name, value) == ("sslrootcert", "system"):
        unused = sslmode not in ("", "verify-full")
    else:
        unused = name in ("sslrootcert", "sslcrl") and sslmode in ("", "allow", "prefer")
    if unused:
        return f"{name}, which sslmode={sslmode or 'prefer'} does not enforce; set {VERIFY}"
    return None


def _read_service(name: str, environment: Mapping[str, str]) -> Parameters:
    file = environment.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")  # noqa: PTH111
    services = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        services.read_string(Path(file).read_text("utf-8-sig"))
        return dict(services[name])
    except (OSError, ValueError, KeyError, configparser.Error):
        raise UserError(
            f"can't read the service {name!r} from {file}; check that file, or set PGSERVICEFILE"
        ) from None
