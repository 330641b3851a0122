{{/* The pod of a command: a service, or migrate, which is placed like the processor. */}}

{{- define "runwake.pod" -}}
{{- $root := first . -}}
{{- $command := last . -}}
{{- $values := $root.Values -}}
{{- $serves := ne $command "migrate" -}}
{{- $own := get $values (ternary $command "processor" $serves) -}}
{{- $mappings := and (eq $command "watcher") $own.mappings -}}
{{- $clusters := and (eq $command "processor") $own.auth.otherClusters -}}
{{- $routes := and (eq $command "notifier") $own.routes -}}
{{- $scheme := eq $command "guard" | ternary "HTTPS" "HTTP" -}}
{{- $annotations := deepCopy $own.podAnnotations -}}
{{- if $mappings }}
{{- $_ := set $annotations "checksum/mappings" (toJson $mappings | sha256sum) }}
{{- else if $clusters }}
{{- $_ := set $annotations "checksum/clusters" (toJson $clusters | sha256sum) }}
{{- else if $routes }}
{{- $_ := set $annotations "checksum/routes" (toJson $routes | sha256sum) }}
{{- end -}}
metadata:
  labels:
    {{- include "runwake.labels" . | nindent 4 }}
    {{- with $own.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations: {{ toJson $annotations }}
spec:
  {{- if $serves }}
  serviceAccountName: {{ include "runwake.account" . }}
  automountServiceAccountToken: {{ eq $command "processor" | ternary $values.processor.auth.kubernetes (ne $command "notifier") }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "runwake.selector" . | nindent 10 }}
  {{- else }}
  automountServiceAccountToken: false
  restartPolicy: Never
  {{- end }}
  # A Service whose name starts with runwake would otherwise add RUNWAKE_* variables.
  enableServiceLinks: false
  securityContext: {{ toJson $values.podSecurityContext }}
  nodeSelector: {{ toJson $own.nodeSelector }}
  tolerations: {{ toJson $own.tolerations }}
  affinity: {{ toJson $own.affinity }}
  {{- with $own.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - name: {{ $command }}
      image: "{{ required "set image.repository to where you pushed the image" $values.image.repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args:
        {{- range get (dict "reconciler" (list "reconcile" "kubeflow") "notifier" (list "notify")) $command | default (list $command) }}
        - {{ . }}
        {{- end }}
        {{- if and (not $serves) $values.database.migration.grantTo }}
        - {{ printf "--grant-to=%s" $values.database.migration.grantTo | quote }}
        {{- end }}
      env:
        {{- include "runwake.env" . | trim | nindent 8 }}
        {{- with $own.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $serves }}
      ports: [{name: http, containerPort: 8080}]
      # Ten minutes, for a migration.
      startupProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, periodSeconds: 2, failureThreshold: 300}
      livenessProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, timeoutSeconds: 5, failureThreshold: 6}
      {{- /* Without Kafka a processor's API must stay in its Service, to say that it is behind. */}}
      readinessProbe: {httpGet: {path: {{ eq $command "processor" | ternary "/healthz" "/readyz" }}, port: http, scheme: {{ $scheme }}}, timeoutSeconds: 5, periodSeconds: 5}
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{ toJson $own.resources }}
      securityContext: {{ toJson $values.securityContext }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: secrets, mountPath: /etc/runwake/secrets, readOnly: true}
        {{- if $mappings }}
        - {name: mappings, mountPath: /etc/runwake/mappings, readOnly: true}
        {{- else if $clusters }}
        - {name: clusters, mountPath: /etc/runwake/clusters, readOnly: true}
        {{- else if $routes }}
        - {name: routes, mountPath: /etc/runwake/routes, readOnly: true}
        {{- end }}
        {{- with $own.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- include "runwake.volumes" . | nindent 4 }}
    {{- if $mappings }}
    - {name: mappings, configMap: {name: {{ include "runwake.name" . }}}}
    {{- else if $clusters }}
    - {name: clusters, configMap: {name: {{ include "runwake.name" . }}}}
    {{- else if $routes }}
    - name: routes
      projected:
        sources:
          - configMap: {name: {{ include "runwake.name" . }}}
          {{- with $own.secret }}
          - secret: {name: {{ quote . }}}
          {{- end }}
    {{- end }}
    {{- with $own.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
