{{/* A command's environment: `plain` values, and `files` that come from Secrets.
`mounted` are such files that no variable names. */}}

{{- define "runwake.settings" -}}
{{- $values := (first .).Values -}}
{{- $command := last . -}}
{{- $database := $values.database -}}
{{- $plain := dict -}}
{{- $files := dict -}}
{{- $mounted := dict -}}

{{- if ne $command "migrate" -}}
{{- $kafka := $values.kafka -}}
{{- $login := (get $values $command).kafka -}}
{{- $plain = dict
  "RUNWAKE_LISTEN" ":8080"
  "RUNWAKE_LOG_LEVEL" $values.logLevel
  "RUNWAKE_TOPIC_PREFIX" $kafka.topicPrefix
  "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS" (required "set kafka.bootstrapServers" $kafka.bootstrapServers)
  "RUNWAKE_KAFKA_COMPRESSION" $kafka.compression
  "RUNWAKE_KAFKA_SECURITY_PROTOCOL" $kafka.securityProtocol
  "RUNWAKE_KAFKA_SASL_MECHANISM" $kafka.saslMechanism
  "RUNWAKE_KAFKA_SASL_USERNAME" $login.username
  "RUNWAKE_KAFKA_OAUTH_TOKEN_URL" $kafka.oauth.tokenUrl
  "RUNWAKE_KAFKA_OAUTH_SCOPE" $kafka.oauth.scope
  "RUNWAKE_KAFKA_OAUTH_EXTENSIONS" $kafka.oauth.extensions
  "RUNWAKE_KAFKA_OAUTH_CLIENT_ID" $login.oauthClientId
-}}
{{- $files = dict
  "RUNWAKE_KAFKA_SSL_CA_FILE" $kafka.ca
  "RUNWAKE_KAFKA_SSL_CERT_FILE" $login.certificate
  "RUNWAKE_KAFKA_SSL_KEY_FILE" (dict "secret" ($login.privateKey.secret | default $login.certificate.secret) "key" $login.privateKey.key)
  "RUNWAKE_KAFKA_SASL_PASSWORD_FILE" $login.password
  "RUNWAKE_KAFKA_OAUTH_CLIENT_SECRET_FILE" $login.oauthClientSecret
  "RUNWAKE_KAFKA_OAUTH_TOKEN_FILE" $login.oauthToken
-}}
{{- end -}}

{{- if has $command (list "watcher" "guard" "reconciler") -}}
{{- $_ := set $plain "RUNWAKE_CLUSTER" (required "set cluster to this cluster's name in the record" $values.cluster) -}}
{{- $_ = set $plain "RUNWAKE_NAMESPACES" (join "," (get $values $command).namespaces) -}}
{{- end -}}

{{- if eq $command "guard" -}}
{{- $guard := $values.guard -}}
{{- $tls := required "set guard.tls.secret to a Secret that holds its certificate" $guard.tls.secret -}}
{{- $plain = merge $plain (dict
  "RUNWAKE_GUARDS" (join "," $guard.guards | required "set guard.guards to the guards to enable")
  "RUNWAKE_DRY_RUN" $guard.dryRun
  "RUNWAKE_VOLCANO_USER" $guard.volcanoUser
  "RUNWAKE_LEASE_NAMESPACE" (first .).Release.Namespace
) -}}
{{- $_ := set $files "RUNWAKE_TLS_CERT_FILE" (dict "secret" $tls "key" "tls.crt") -}}
{{- $_ = set $files "RUNWAKE_TLS_KEY_FILE" (dict "secret" $tls "key" "tls.key") -}}
{{- else if eq $command "reconciler" -}}
{{- $reconciler := $values.reconciler -}}
{{- $plain = merge $plain (dict
  "RUNWAKE_KUBEFLOW_URL" (required "set reconciler.url to Kubeflow's API" $reconciler.url)
  "RUNWAKE_KUBEFLOW_TOKEN_FILE" ($reconciler.multiUser | ternary "/etc/runwake/secrets/kubeflow-token" "")
  "RUNWAKE_DRY_RUN" $reconciler.dryRun
  "RUNWAKE_RECONCILE_INTERVAL" $reconciler.interval
  "RUNWAKE_RECONCILE_MAX_PER_SWEEP" (int $reconciler.maxPerSweep | toString)
) -}}
{{- else if eq $command "notifier" -}}
{{- if not $values.notifier.routes -}}
{{- fail "set notifier.routes" -}}
{{- end -}}
{{- $plain = merge (omit $plain "RUNWAKE_LISTEN") (dict
  "RUNWAKE_NOTIFY_LISTEN" ":8080"
  "RUNWAKE_NOTIFY_ROUTES" "/etc/runwake/routes/routes.yaml"
  "RUNWAKE_NOTIFY_PAGE_URL" $values.notifier.pageUrl
  "RUNWAKE_LINKS" (join "\n" $values.processor.links)
) -}}
{{- else if eq $command "watcher" -}}
{{- $plain = merge $plain (dict
  "RUNWAKE_SELECTOR" $values.watcher.selector
  "RUNWAKE_LEASE_NAMESPACE" (first .).Release.Namespace
  "RUNWAKE_MAPPINGS" (empty $values.watcher.mappings | ternary "" "/etc/runwake/mappings")
) -}}
{{- else -}}
{{- $_ := set $plain "RUNWAKE_DATABASE_SCHEMA" $database.schema -}}
{{- $_ = set $plain "PGSSLMODE" (empty $database.ca.secret | ternary "" "verify-full") -}}
{{- $_ = set $files "PGSSLROOTCERT" $database.ca -}}
{{- $_ = set $files "RUNWAKE_DATABASE_URL_FILE" (eq $command "migrate" | ternary $database.migration.url $database.url) -}}
{{- end -}}

{{- if eq $command "processor" -}}
{{- $processor := $values.processor -}}
{{- $_ := required "set database.url.secret to a Secret that holds the database's URL" $database.url.secret -}}
{{- $auth := $processor.auth -}}
{{- $oidc := $auth.oidc -}}
{{- $clusters := list -}}
{{- if $auth.kubernetes -}}
{{- $clusters = list (required "set cluster to this cluster's name in the record" $values.cluster) -}}
{{- end -}}
{{- range $name, $other := $auth.otherClusters -}}
{{- $clusters = append $clusters (printf "%s=%s" $name $name) -}}
{{- $_ = set $plain "KUBECONFIG" "/etc/runwake/clusters/kubeconfig" -}}
{{- $_ = set $mounted (printf "cluster-%s-token" $name) (merge (dict) $other.token (dict "key" "token")) -}}
{{- $_ = set $mounted (printf "cluster-%s-ca" $name) (merge (dict) ($other.ca | default dict) (dict "key" "ca.crt")) -}}
{{- end -}}
{{- if and (or $oidc.issuerUrl $oidc.clientIds) (not (and $oidc.issuerUrl $oidc.clientIds $clusters)) -}}
{{- fail "company sign-in needs processor.auth.oidc.issuerUrl and clientIds, and processor.auth.kubernetes or otherClusters" -}}
{{- end -}}
{{- if not (or $auth.token.secret $clusters) -}}
{{- fail "the API serves no run data without a login: set processor.auth.token.secret or processor.auth.kubernetes" -}}
{{- end -}}
{{- $required := list -}}
{{- range $claim, $value := $oidc.requiredClaims -}}
{{- $required = append $required (printf "%s=%s" $claim $value) -}}
{{- end -}}
{{- $plain = merge $plain (dict
  "RUNWAKE_AUTH_KUBERNETES" (join "," $clusters)
  "RUNWAKE_OIDC_ISSUER_URL" $oidc.issuerUrl
  "RUNWAKE_OIDC_CLIENT_ID" (join "," $oidc.clientIds)
  "RUNWAKE_OIDC_USERNAME_CLAIM" $oidc.usernameClaim
  "RUNWAKE_OIDC_USERNAME_PREFIX" $oidc.usernamePrefix
  "RUNWAKE_OIDC_GROUPS_CLAIM" $oidc.groupsClaim
  "RUNWAKE_OIDC_GROUPS_PREFIX" $oidc.groupsPrefix
  "RUNWAKE_OIDC_REQUIRED_CLAIMS" (join "," $required)
) -}}
{{- $_ = set $files "RUNWAKE_OIDC_CA_FILE" $oidc.ca -}}
{{- $_ = set $plain "RUNWAKE_RETENTION" $processor.retention -}}
{{- $_ = set $plain "RUNWAKE_LINKS" (join "\n" $processor.links) -}}
{{- $_ = set $plain "RUNWAKE_ACCEPT_LOG_LOSS" $processor.acceptLogLoss -}}
{{- $_ = set $files "RUNWAKE_DATABASE_PASSWORD_FILE" $database.password -}}
{{- $_ = set $files "RUNWAKE_API_TOKEN_FILE" $auth.token -}}
{{- end -}}

{{- dict "plain" $plain "files" $files "mounted" $mounted | toJson -}}
{{- end }}

{{- define "runwake.env" -}}
{{- $settings := include "runwake.settings" . | fromJson -}}
{{- range $name, $value := $settings.plain }}
{{- if $value }}
- {name: {{ $name }}, value: {{ $value | toString | replace "$" "$$" | quote }}}
{{- end }}
{{- end }}
{{- range $name, $source := $settings.files }}
{{- if $source.secret }}
- {name: {{ $name }}, value: /etc/runwake/secrets/{{ lower $name }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "runwake.volumes" -}}
- {name: tmp, emptyDir: {}}
- name: secrets
  projected:
    sources:
    {{- if and (eq (last .) "reconciler") (first .).Values.reconciler.multiUser }}
      - serviceAccountToken: {audience: pipelines.kubeflow.org, path: kubeflow-token}
    {{- end }}
    {{- $settings := include "runwake.settings" . | fromJson }}
    {{- range $name, $source := merge $settings.files $settings.mounted }}
    {{- if $source.secret }}
      - secret:
          name: {{ $source.secret | quote }}
          items: [{key: {{ $source.key | quote }}, path: {{ lower $name }}}]
    {{- end }}
    {{- end }}
{{- end }}
