# The chart holds no credential. Each {secret, key} names a key of an existing Secret, which is
# mounted as a file, so a rotated value is used at the next connection.

image:
  repository: ""  # Required: where you pushed the image that the Dockerfile builds.
  tag: ""  # Default: the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# Required: this cluster's name in the record. No two clusters on one log may share it.
cluster: ""
logLevel: info

kafka:
  bootstrapServers: ""  # Required: host:port[,host:port].
  topicPrefix: runwake
  compression: ""  # zstd (default), gzip, lz4, snappy or none.
  securityProtocol: ""  # Default: SASL_SSL with a login, SSL with a certificate, else PLAINTEXT.
  saslMechanism: ""  # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.
  ca: {secret: "", key: ca.crt}  # Default: the image's public authorities.
  oauth: {tokenUrl: "", scope: "", extensions: ""}

database:
  url: {secret: "", key: url}  # Required for the processor.
  password: {secret: "", key: password}  # If the URL holds none.
  ca: {secret: "", key: ca.crt}  # Also makes sslmode=verify-full the default.
  schema: public
  # With an owner's URL, a Job migrates before each install and upgrade, and lets the role
  # `grantTo` use the tables. Without one, the processor migrates.
  migration:
    url: {secret: "", key: url}
    grantTo: ""

watcher:
  enabled: true
  replicas: 2  # One publishes; the others stand by.
  namespaces: []  # Default: all. With a list, it gets a Role in each instead of a ClusterRole.
  selector: ""
  mappings: {}  # File name: the text of a mapping.
  extraResources: []  # What your mappings read, such as builds.example.com.
  # With `namespaces`, also let it get the kube-system namespace, which takes a ClusterRole.
  # Otherwise it knows the cluster only by its certificate authority.
  identifyCluster: false
  kafka:
    username: ""
    password: {secret: "", key: password}
    certificate: {secret: "", key: tls.crt}
    privateKey: {secret: "", key: tls.key}
    oauthClientId: ""
    oauthClientSecret: {secret: "", key: client-secret}
    oauthToken: {secret: "", key: token}
  serviceAccount: {create: true, name: "", annotations: {}}
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

processor:
  enabled: true
  replicas: 2
  retention: ""  # Such as 90d. Default: keep every run.
  links: []  # Such as "Logs=https://logs.example.com/?pod=${pod}&from=${from}&to=${to}".
  acceptLogLoss: false  # Set it for one start only.
  auth:  # At least one is required.
    token: {secret: "", key: token}  # Whoever sends it sees every run.
    kubernetes: false  # This cluster's users see the namespaces in which they may list pods.
    # The same for other clusters, by their names in the record. `reviewer` makes the token. Such as
    # west: {server: "https://west.example.com", token: {secret: west}, ca: {secret: west}}
    otherClusters: {}
    # Company sign-in, for all of those clusters: docs/how-to/sign-in.md. Give the claims and
    # prefixes that your API servers' --oidc-* options have; the defaults are the same.
    oidc:
      issuerUrl: ""
      clientIds: []  # Those of the proxy and of the command line's login.
      ca: {secret: "", key: ca.crt}  # Default: the image's public authorities.
      usernameClaim: ""  # Default: sub.
      usernamePrefix: ""  # Default: ISSUER#, but none for email. "-" is none.
      groupsClaim: ""  # Default: no groups.
      groupsPrefix: ""
      requiredClaims: {}  # Claim: the value that it must have.
  service: {type: ClusterIP, port: 8080, annotations: {}}
  kafka:
    username: ""
    password: {secret: "", key: password}
    certificate: {secret: "", key: tls.crt}
    privateKey: {secret: "", key: tls.key}
    oauthClientId: ""
    oauthClientSecret: {secret: "", key: client-secret}
    oauthToken: {secret: "", key: token}
  serviceAccount: {create: true, name: "", annotations: {}}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# An admission webhook, which writes to the cluster.
guard:
  enabled: false
  replicas: 2
  guards: []  # Required: volcano-repeats, kubeflow-cache, schedule-heartbeats, deletions.
  dryRun: false
  namespaces: []  # Default: all. With a list, it gets a Role in each instead of a ClusterRole.
  volcanoUser: ""  # Default: system:serviceaccount:volcano-system:volcano-controllers.
  tls:
    secret: ""  # Required: tls.crt and tls.key, for the name SERVICE.NAMESPACE.svc.
    ca: ""  # Their authority, in PEM, unless one of the annotations has it injected.
  webhookAnnotations: {}  # Such as cert-manager.io/inject-ca-from.
  kafka:
    username: ""
    password: {secret: "", key: password}
    certificate: {secret: "", key: tls.crt}
    privateKey: {secret: "", key: tls.key}
    oauthClientId: ""
    oauthClientSecret: {secret: "", key: client-secret}
    oauthToken: {secret: "", key: token}
  serviceAccount: {create: true, name: "", annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Closes Kubeflow's runs whose Workflow is gone, and so writes to Kubeflow.
reconciler:
  enabled: false
  replicas: 1
  url: ""  # Required: such as http://ml-pipeline.kubeflow:8888.
  multiUser: false  # Sends its account's token, and gets the rights that Kubeflow then asks for.
  dryRun: false
  namespaces: []  # Default: all.
  interval: 5m
  maxPerSweep: 50
  kafka:
    username: ""
    password: {secret: "", key: password}
    certificate: {secret: "", key: tls.crt}
    privateKey: {secret: "", key: tls.key}
    oauthClientId: ""
    oauthClientSecret: {secret: "", key: client-secret}
    oauthToken: {secret: "", key: token}
  serviceAccount: {create: true, name: "", annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Posts outcomes and findings to webhooks: docs/reference/notifier.md.
notifier:
  enabled: false
  replicas: 1
  routes: []  # Required: as in a routes file.
  secret: ""  # A Secret whose keys a route can name as its url_file or secret_file.
  pageUrl: ""  # Where people reach runwake's page, for links.
  kafka:
    username: ""
    password: {secret: "", key: password}
    certificate: {secret: "", key: tls.crt}
    privateKey: {secret: "", key: tls.key}
    oauthClientId: ""
    oauthClientSecret: {secret: "", key: client-secret}
    oauthToken: {secret: "", key: token}
  serviceAccount: {create: true, name: "", annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# An account and a lasting token, with which a processor elsewhere asks who may see what here.
reviewer:
  enabled: false

# For the page and the API, and so for /metrics too.
ingress:
  enabled: false
  host: ""  # Required.
  className: ""
  tlsSecret: ""  # Leave it out only where TLS ends before the controller, or it has a default.
  annotations: {}
  # Default: the processor. Name your oauth2-proxy's Service here to send everyone through it.
  backend: {service: "", port: 80}

# Shuts each service's port to all but these peers, written as in a NetworkPolicy's `from`.
# The guard's stays open, as no selector can name an API server. Egress is not limited.
networkPolicy:
  enabled: false
  apiFrom: []  # May reach the processor: your proxy or ingress controller.
  metricsFrom: []  # May reach every service: your Prometheus.

rbac:
  create: true

# Where the platform assigns user ids, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

disruptionBudget:
  enabled: true  # For each service that has more than one replica.

monitoring:
  labels: {}  # What your Prometheus selects ServiceMonitors and rules by.
  serviceMonitor: {enabled: false, interval: 30s}
  alerts: {enabled: false}
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
