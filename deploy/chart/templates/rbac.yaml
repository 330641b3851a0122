{{/* A role and its binding. With no namespace they are cluster-wide. */}}
{{- define "runwake.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s-%s" (include "runwake.sharedName" .to) .purpose }}
{{- $metadata := dict "name" $name "labels" (include "runwake.labels" .to | fromYaml) }}
{{- with .namespace }}
{{- $_ := set $metadata "namespace" (toString .) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range .rules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "runwake.account" .to }}
    namespace: {{ (first .to).Release.Namespace | quote }}
{{- end }}

{{- if and .Values.rbac.create .Values.watcher.enabled }}
{{- $watcher := .Values.watcher }}
{{- $to := list $ "watcher" }}

{{- $reading := list }}
{{- range concat (.Files.Get "resources.yaml" | fromYamlArray) $watcher.extraResources }}
{{- $parts := splitList "." . }}
{{- $reading = append $reading (dict "apiGroups" (list (rest $parts | join ".")) "resources" (list (first $parts)) "verbs" (list "get" "list" "watch")) }}
{{- end }}
{{- if not $watcher.namespaces }}
{{- $reading = append $reading (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "list" "watch")) }}
{{- end }}
{{- range $watcher.namespaces | uniq | default (list "") }}
{{- include "runwake.grant" (dict "to" $to "purpose" "read" "namespace" . "rules" $reading) }}
{{- end }}

{{- if or $watcher.identifyCluster (not $watcher.namespaces) }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" (list "kube-system") "verbs" (list "get") }}
{{- include "runwake.grant" (dict "to" $to "purpose" "identify" "rules" (list $rule)) }}
{{- end }}

{{- $rule := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "create" "update") }}
{{- include "runwake.grant" (dict "to" $to "purpose" "elect" "namespace" .Release.Namespace "rules" (list $rule)) }}
{{- end }}

{{- $reviewing := list
  (dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create"))
  (dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create"))
  (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "get"))
}}
{{- if and .Values.rbac.create .Values.processor.enabled .Values.processor.auth.kubernetes }}
{{- include "runwake.grant" (dict "to" (list $ "processor") "purpose" "review" "rules" $reviewing) }}
{{- end }}
{{- if and .Values.rbac.create .Values.reviewer.enabled }}
{{- include "runwake.grant" (dict "to" (list $ "reviewer") "purpose" "review" "rules" $reviewing) }}
{{- end }}

{{- if and .Values.rbac.create .Values.reconciler.enabled }}
{{- $reconciler := .Values.reconciler }}
{{- $to := list $ "reconciler" }}
{{- $kubeflow := list "pipelines.kubeflow.org" }}
{{- $reading := list (dict "apiGroups" (list "argoproj.io") "resources" (list "workflows") "verbs" (list "list")) }}
{{- if $reconciler.multiUser }}
{{- $reading = append $reading (dict "apiGroups" $kubeflow "resources" (list "runs") "verbs" (list "get" "list")) }}
{{- if not $reconciler.namespaces }}
{{- $reading = append $reading (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "list")) }}
{{- end }}
{{- if not $reconciler.dryRun }}
{{- $rule := dict "apiGroups" $kubeflow "resources" (list "workflows") "verbs" (list "report") }}
{{- include "runwake.grant" (dict "to" $to "purpose" "report" "rules" (list $rule)) }}
{{- end }}
{{- end }}
{{- range $reconciler.namespaces | uniq | default (list "") }}
{{- include "runwake.grant" (dict "to" $to "purpose" "read" "namespace" . "rules" $reading) }}
{{- end }}
{{- end }}
