"""Servers as a platform team runs them: TLS, logins, ACLs, a pooler, and no spare rights."""

import json
import os
import secrets
import shutil
from contextlib import contextmanager

from aiokafka.admin import NewTopic
from aiokafka.protocol.admin import CreateAclsRequest

from runwake import local
from runwake.local.blocking import run_blocking
from runwake.local.certificates import certificate
from runwake.local.ports import free_port
from runwake.local.process import Command
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.security import Security
from tests.support.programs import debian_program
from tests.support.services import run_cli
from tests.support.stack import query, unique_name
from tests.support.waiting import eventually

ROLES = ("watcher", "processor", "reader", "notifier", "guard", "reconciler")
RESOURCES = {"topic": 2, "group": 3, "transactional-id": 5}
PATTERNS = {"literal": 3, "prefixed": 4}
OPERATIONS = {"Read": 3, "Write": 4, "Describe": 8, "DescribeConfigs": 10}
ALLOW = 3
LOGIN = "org.apache.kafka.common.security"


def topics_plan(prefix, *flags):
    flags += ("--guard=runwake-guard", "--reconciler=runwake-reconciler")
    done = run_cli("topics", "plan", "--topic-prefix", prefix, "--replicas=1", "-ojson", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class SecuredKafka(local.Kafka):
    """Only `administrator` has any right unasked. It would auto-create topics for one who may."""

    def __init__(self, directory):
        super().__init__(directory)
        home = self.directory
        self.password = secrets.token_hex(12)
        self.authority = certificate(home, "authority")
        own = certificate(home, "broker", self.authority)
        (home / "broker.pem").write_text(own.key.read_text() + own.file.read_text())
        self.sasl, self.mutual, self.misleading, self.nowhere = (
            f"127.0.0.1:{free_port()}" for _ in range(4)
        )
        self.administrator = Kafka(self.servers, security=Security())
        users = [f"runwake-{role}" for role in ROLES]
        for user in users:
            for bits in (256, 512):
                login = f"SCRAM-SHA-{bits}=[name={user},password={self.password}]"
                self.format_flags += ["--add-scram", login]
        plain = " ".join(f'user_{user}="{self.password}"' for user in users)
        modules = {
            "plain": f"plain.PlainLoginModule required {plain}",
            "scram-sha-256": "scram.ScramLoginModule required",
            "scram-sha-512": "scram.ScramLoginModule required",
            "oauthbearer": (
                'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'
            ),
        }
        listeners = f"{self.properties['listeners']},SASL_SSL://{self.sasl},SSL://{self.mutual}"
        self.properties |= {
            "listeners": f"{listeners},MISLEADING://{self.misleading}",
            "advertised.listeners": f"{listeners},MISLEADING://{self.nowhere}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "auto.create.topics.enable": "true",
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": "authority.crt",
            "ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        }
        self.properties["listener.security.protocol.map"] += ",MISLEADING:PLAINTEXT"
        for mechanism, module in modules.items():
            setting = f"listener.name.sasl_ssl.{mechanism}.sasl.jaas.config"
            self.properties[setting] = f"{LOGIN}.{module};"

    def login(self, role, mechanism="SCRAM-SHA-512"):
        return {
            "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": self.sasl,
            "RUNWAKE_KAFKA_SSL_CA_FILE": str(self.authority.file),
            "RUNWAKE_KAFKA_SASL_MECHANISM": mechanism,
            "RUNWAKE_KAFKA_SASL_USERNAME": f"runwake-{role}",
            "RUNWAKE_KAFKA_SASL_PASSWORD": self.password,
        }

    def carry_out(self, plan):
        """Do what an administrator does with the output of `runwake topics plan`."""

        async def create():
            async with self.administrator.admin() as admin:
                for each in plan["principals"]:
                    for acl in each["acls"]:
                        for operation in acl["operations"]:
                            await _allow(admin, each["principal"], acl, operation)
                # Brokers apply metadata in order, so whoever sees these topics has the ACLs too.
                topics = [
                    NewTopic(t["name"], t["partitions"], t["replicas"], None, t["settings"])
                    for t in plan["topics"]
                ]
                topics.append(NewTopic(unique_name("last"), 1, 1))
                answer = await admin.create_topics(topics)
                assert not any(code for _, code, _ in answer.topic_errors), answer
                return topics[-1].name

        last = run_blocking(create())
        eventually(lambda: last in self.topics())

    def topics(self):
        async def names():
            async with self.administrator.admin() as admin:
                return await admin.list_topics()

        return run_blocking(names())


async def _allow(admin, principal, acl, operation):
    resource = RESOURCES[acl["resource"]], acl["name"], PATTERNS[acl["pattern"]]
    request = CreateAclsRequest(*resource, principal, "*", OPERATIONS[operation], ALLOW)
    answer = await admin._send_request(request)
    assert answer.creation_responses[0][0] == 0, answer


class PgBouncer(local.Server):
    """Transaction mode, with so few server connections that clients must share them."""

    name = "pgbouncer"

    def __init__(self, directory, postgres, passwords):
        super().__init__(directory)
        self.port = free_port()
        self._postgres, self._passwords = postgres, passwords

    def is_ready(self):
        return "process up" in self.output()

    def _prepare(self):
        users = "".join(f'"{name}" "{word}"\n' for name, word in self._passwords.items())
        (self.directory / "users").write_text(users)
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "pool_mode": "transaction",
            "default_pool_size": 3,
            "min_pool_size": 3,
            "server_round_robin": 1,
            "client_tls_sslmode": "require",
            "client_tls_cert_file": "server.crt",
            "client_tls_key_file": "server.key",
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._postgres.port}", "[pgbouncer]"]
        lines += [f"{key} = {value}" for key, value in settings.items()]
        (self.directory / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        program, env = debian_program("pgbouncer", "pgbouncer")
        # Like PostgreSQL, it refuses to run as root.
        user = self._postgres.user
        _hand_over(user, self.directory, *self.directory.iterdir())
        return Command([program, "pgbouncer.ini"], env=env, cwd=self.directory, user=user)


def _hand_over(user, *paths):
    for path in paths if user else ():
        os.chown(path, user.pw_uid, user.pw_gid)


class SecuredPostgres:
    """The roles `owner`, who may create schemas, and `app`, who may not. Neither is a superuser."""

    def __init__(self, directory):
        self.passwords = {"owner": secrets.token_hex(12), "app": secrets.token_hex(12)}
        self.server = local.Postgres(directory / "postgres")
        self.pooler = PgBouncer(directory / "pgbouncer", self.server, self.passwords)
        self.authority = certificate(directory, "authority")
        self._own = certificate(directory, "server", self.authority)

    @contextmanager
    def running(self):
        with self.server:
            for home in (self.server.data, self.pooler.directory):
                for file in (self._own.file, self._own.key):
                    _hand_over(self.server.user, shutil.copy(file, home))
            for role, password in self.passwords.items():
                self.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{password}'")
            self.execute("GRANT CREATE ON DATABASE runwake TO owner")
            self.execute("ALTER SYSTEM SET ssl = on")
            self.execute("SELECT pg_reload_conf()")
            eventually(lambda: self.execute("SHOW ssl") == [{"ssl": "on"}])
            with self.pooler:
                yield self

    def execute(self, sql):
        return query(self.server.url, sql)

    def url(self, role, *, pooled=True, password=True, authority=None):
        login = f"{role}:{self.passwords[role]}" if password else role
        port = (self.pooler if pooled else self.server).port
        tls = f"sslmode=verify-full&sslrootcert={authority or self.authority.file}"
        return f"postgresql://{login}@127.0.0.1:{port}/runwake?{tls}"
