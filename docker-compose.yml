# Records the cluster of your current kubeconfig, on one machine. See docs/how-to/install.md.
#
#   docker compose up --detach
#   docker compose exec processor cat /secrets/api-token    # signs in at http://127.0.0.1:8080
name: runwake

x-runwake: &runwake
  image: runwake:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ready: &ready
  test:
    - CMD
    - python
    - -c
    - >-
      import http.client, os, sys;
      server = http.client.HTTPConnection("127.0.0.1", int(os.environ["RUNWAKE_LISTEN"].split(":")[-1]));
      server.request("GET", "/readyz");
      sys.exit(server.getresponse().status != 200)
  interval: 10s
  timeout: 5s
  start_period: 60s

services:
  # Makes the random secrets, once, and copies the kubeconfig, which only you and root can read.
  setup:
    image: runwake:local
    build: .
    pull_policy: build
    user: "0"
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    entrypoint: [sh, -euc]
    command:
      - |
        for secret in /secrets/database-password /secrets/api-token; do
          test -s "$$secret" || python -c 'import secrets; print(secrets.token_hex(24))' > "$$secret"
        done
        install -m 644 /host/kubeconfig /kube/config
    volumes:
      - secrets:/secrets
      - kubeconfig:/kube
      - type: bind
        source: ${KUBECONFIG:-~/.kube/config}
        target: /host/kubeconfig
        read_only: true
        bind: {create_host_path: false}

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://0.0.0.0:9092,HOST://0.0.0.0:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:19092:19092"]
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/kafka/9092"]
      interval: 5s
      start_period: 90s

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: runwake
      POSTGRES_PASSWORD_FILE: /secrets/database-password
    volumes: ["postgres:/var/lib/postgresql", "secrets:/secrets:ro"]
    healthcheck:
      # Over TCP, because the server that first fills the volume listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=runwake]
      interval: 5s
      start_period: 60s
    depends_on:
      setup: {condition: service_completed_successfully}

  watcher:
    <<: *runwake
    command: [watcher]
    # So that a kubeconfig that names 127.0.0.1, as kind's does, means the same in here.
    network_mode: host
    environment:
      KUBECONFIG: /kube/config
      RUNWAKE_KAFKA_BOOTSTRAP_SERVERS: 127.0.0.1:19092
      RUNWAKE_LISTEN: 127.0.0.1:8081
      RUNWAKE_CLUSTER: ${RUNWAKE_CLUSTER:-default}
      RUNWAKE_NAMESPACES: ${RUNWAKE_NAMESPACES:-}
      RUNWAKE_SELECTOR: ${RUNWAKE_SELECTOR:-}
      # There is one replica, so nothing need be written to the cluster.
      RUNWAKE_LEADER_ELECTION: "false"
    volumes: ["kubeconfig:/kube:ro"]
    healthcheck: *ready
    depends_on:
      setup: {condition: service_completed_successfully}
      kafka: {condition: service_healthy}

  processor:
    <<: *runwake
    command: [processor]
    environment:
      RUNWAKE_KAFKA_BOOTSTRAP_SERVERS: kafka:9092
      RUNWAKE_DATABASE_URL: postgresql://runwake@postgres:5432/runwake
      RUNWAKE_DATABASE_PASSWORD_FILE: /secrets/database-password
      RUNWAKE_API_TOKEN_FILE: /secrets/api-token
      RUNWAKE_LISTEN: 0.0.0.0:8080
      RUNWAKE_RETENTION: ${RUNWAKE_RETENTION:-}
    ports: ["127.0.0.1:${RUNWAKE_PORT:-8080}:8080"]
    volumes: ["secrets:/secrets:ro"]
    healthcheck: *ready
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

volumes:
  kafka:
  kubeconfig:
  postgres:
  secrets:
