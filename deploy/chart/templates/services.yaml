{{- if not (or .Values.watcher.enabled .Values.processor.enabled .Values.guard.enabled .Values.reconciler.enabled .Values.notifier.enabled) }}
{{- fail "enable the watcher, the processor, the guard, the reconciler or the notifier" }}
{{- end }}
{{- range $service := list "watcher" "processor" "guard" "reconciler" "notifier" }}
{{- $own := get $.Values $service }}
{{- $this := list $ $service }}
{{- if $own.enabled }}
{{- if $own.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "runwake.account" $this }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "runwake.labels" $this | nindent 4 }}
  annotations: {{ toJson $own.serviceAccount.annotations }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    # Watchers are all replaced at once: one with a new scope exits if an old one stays for 30 s.
    rollingUpdate: {maxSurge: {{ eq $service "watcher" | ternary "100%" 1 }}, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "runwake.selector" $this | nindent 6 }}
  template:
    {{- include "runwake.pod" $this | nindent 4 }}
---
{{- $exposed := $own.service | default (dict "type" "ClusterIP" "port" 8080 "annotations" dict) }}
apiVersion: v1
kind: Service
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
  annotations: {{ toJson $exposed.annotations }}
spec:
  type: {{ $exposed.type }}
  ports: [{name: http, port: {{ $exposed.port }}, targetPort: http}]
  selector:
    {{- include "runwake.selector" $this | nindent 4 }}
{{- if and $.Values.disruptionBudget.enabled (gt (int $own.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  # While Kafka is down no replica is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "runwake.selector" $this | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .Values.watcher.enabled .Values.watcher.mappings }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runwake.metadata" (list $ "watcher") | nindent 2 }}
data:
  {{- toYaml .Values.watcher.mappings | nindent 2 }}
{{- end }}
{{- if .Values.notifier.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runwake.metadata" (list $ "notifier") | nindent 2 }}
data:
  routes.yaml: {{ dict "routes" .Values.notifier.routes | toYaml | quote }}
{{- end }}
