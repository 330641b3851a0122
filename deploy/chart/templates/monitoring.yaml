{{- $monitoring := .Values.monitoring }}
{{- range $service := list "watcher" "processor" }}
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
{{- end }}
{{- if $monitoring.alerts.enabled }}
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
