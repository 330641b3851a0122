"""Says why Kafka can't be used, and what to change.

aiokafka reports every failure to connect as "unable to bootstrap", so the cause is found by
connecting once more, step by step.
"""

import asyncio
import socket
import ssl
from collections.abc import Sequence

from aiokafka import errors
from aiokafka.conn import create_conn, get_ip_port_afi
from aiokafka.protocol.metadata import MetadataRequest

from runwake_runtime.errors import one_line
from runwake_runtime.kafka import security as names
from runwake_runtime.kafka.oauth import TokenError
from runwake_runtime.kafka.patches import InvalidRecordError
from runwake_runtime.kafka.security import Security

PROBE_SECONDS = 2
KAFKA_FAULTS = (errors.KafkaError, OSError, TimeoutError)
CONNECTION_FAULTS = (errors.KafkaConnectionError, errors.NodeNotReadyError)
START_FAULTS = (*CONNECTION_FAULTS, TimeoutError)
# The same request would fail in the same way after any wait.
INCURABLE = (
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.RecordTooLargeError,
    errors.CorruptRecordException,
    InvalidRecordError,
    errors.UnsupportedCodecError,
    errors.UnsupportedForMessageFormatError,
    errors.UnsupportedVersionError,
    errors.IncompatibleBrokerVersion,
)
ASK_FOR_ACLS = "ask for the ACLs that `runwake topics plan` prints"

_RESOURCES = {
    errors.TopicAuthorizationFailedError: "topic",
    errors.GroupAuthorizationFailedError: "group",
    errors.TransactionalIdAuthorizationFailed: "transactional id",
    errors.ClusterAuthorizationFailedError: "cluster",
}


def explain(error: BaseException) -> str:
    """For a failure that the broker itself has named."""
    subject = error.args[0] if error.args else ""
    named = ", ".join(sorted(subject)) if isinstance(subject, set) else str(subject)
    if resource := _RESOURCES.get(type(error)):
        return f"an ACL is missing for the {f'{resource} {named}'.strip()}; {ASK_FOR_ACLS}"
    if isinstance(error, errors.UnknownTopicOrPartitionError):
        return (
            f"{f'the topic {named}' if named else 'a topic'} does not exist, or no ACL lets this "
            "user see it; check RUNWAKE_TOPIC_PREFIX, and compare with `runwake topics plan`"
        )
    return one_line(error)


async def diagnose(addresses: Sequence[str], security: Security) -> str | None:
    """Why no broker takes a connection, or None if one does now."""
    starts = [get_ip_port_afi(address)[:2] for address in addresses]
    probes = await asyncio.gather(*(_probe(host, port, security) for host, port in starts))
    brokers = next((found for found in probes if not isinstance(found, str)), None)
    if brokers is None:
        return str(probes[0])
    probes = await asyncio.gather(*(_probe(host, port, security) for host, port in brokers))
    if not (probes and all(isinstance(found, str) for found in probes)):
        return None
    host, port = brokers[0]
    return (
        f"it sends its clients on to {host}:{port}, where {str(probes[0]).partition(';')[0]}; "
        "make that address reachable, or correct the broker's advertised.listeners"
    )


async def _probe(host: str, port: int, security: Security) -> list[tuple[str, int]] | str:
    """The brokers that this address advertises, or why it gave none."""
    connection = None
    try:
        if security.tokens:
            await security.tokens.token()
        async with asyncio.timeout(PROBE_SECONDS):
            connection = await create_conn(host, port, **security.options())
            metadata = await connection.send(MetadataRequest([]))
    except KAFKA_FAULTS as error:
        if connection:
            return _dropped_after_greeting(error, security)
        return _not_connected(error, security)
    finally:
        if connection:
            connection.close()
    brokers = [(broker[1], broker[2]) for broker in metadata.brokers]
    return brokers or (_login_refused(security) if security.tokens else "it is still starting")


def _not_connected(error: BaseException, security: Security) -> str:
    match error:
        case TokenError():
            return str(error)
        case ssl.SSLCertVerificationError():
            return (
                f"its certificate was not accepted ({error.verify_message.rstrip('.')}); set "
                f"{names.CA_FILE} to its authority, and use a host name that the certificate has"
            )
        case errors.SaslAuthenticationFailed():
            return _login_refused(security)
        case errors.UnsupportedSaslMechanismError():
            return f"it does not offer {security.mechanism}; change {names.MECHANISM}"
        case errors.IllegalSaslStateError():
            return f"this listener takes no SASL login; use another, or unset {names.MECHANISM}"
        case socket.gaierror():
            return "the host name is unknown; check RUNWAKE_KAFKA_BOOTSTRAP_SERVERS"
        case ConnectionRefusedError():
            return "the connection was refused; start it, or check RUNWAKE_KAFKA_BOOTSTRAP_SERVERS"
        case errors.KafkaConnectionError() if security.tls:
            # Under TLS 1.3 the handshake seems to succeed, and only then is the client refused.
            return (
                "it hung up after the TLS handshake, as it does without a client certificate that "
                f"it trusts; check {names.CERT_FILE} and {names.KEY_FILE}"
            )
        case errors.KafkaConnectionError() | ssl.SSLError() | ConnectionError():
            wanted = "does not use TLS" if security.tls else "needs TLS"
            return (
                f"it hung up on a {security.protocol} connection, as it does if it is down behind "
                f"a proxy or {wanted}; check that it runs, and {names.PROTOCOL}"
            )
    return f"{one_line(error)}; check RUNWAKE_KAFKA_BOOTSTRAP_SERVERS and the network"


def _dropped_after_greeting(error: BaseException, security: Security) -> str:
    if security.tokens and not isinstance(error, TimeoutError):
        # aiokafka takes the broker's refusal of a token for a success.
        return _login_refused(security)
    if not security.mechanism and not isinstance(error, TimeoutError):
        return f"it hung up, as it does if it needs a SASL login; set {names.MECHANISM}"
    return one_line(error)


def _login_refused(security: Security) -> str:
    if security.username and security.password and not security.tokens:
        return (
            f"it refused the {security.mechanism} login; check {security.username.setting}, "
            f"{security.password.setting} and {names.MECHANISM}"
        )
    return "it refused the OAUTHBEARER token; check its expiry, issuer, audience and scope"
