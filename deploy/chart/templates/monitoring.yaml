{{- $monitoring := .Values.monitoring }}
{{- range $service := list "watcher" "processor" "guard" "reconciler" "notifier" }}
{{- $this := list $ $service }}
{{- if (get $.Values $service).enabled }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "runwake.selector" $this | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $monitoring.serviceMonitor.interval }}
      # The watcher's traffic counters have a `namespace` of their own: the workload's.
      honorLabels: true
      {{- if eq $service "guard" }}
      scheme: https
      # Its certificate names the Service, and each pod is scraped at its own address.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
{{- end }}
{{- if and $monitoring.alerts.enabled ($.Files.Get (printf "alerts/%s.yaml" $service)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $scope := printf `namespace="%s",job="%s"` $.Release.Namespace (include "runwake.name" $this) }}
  {{- $.Files.Get (printf "alerts/%s.yaml" $service) | replace `job=~".+"` $scope | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runwake.metadata" (list $ "dashboard") | nindent 2 }}
    {{- with $monitoring.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  runwake.json: {{ .Files.Get "dashboard.json" | fromJson | toJson | quote }}
{{- end }}
