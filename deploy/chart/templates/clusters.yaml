{{/* How the processor reaches other clusters, and how another's processor reaches this one. */}}
{{- $auth := .Values.processor.auth }}
{{- if and .Values.processor.enabled $auth.otherClusters }}
{{- if and $auth.kubernetes (hasKey $auth.otherClusters (toString .Values.cluster)) }}
{{- fail "processor.auth.otherClusters names this cluster, which processor.auth.kubernetes covers" }}
{{- end }}
{{- $config := dict "apiVersion" "v1" "kind" "Config" "clusters" list "users" list "contexts" list }}
{{- $reached := dict }}
{{- if $auth.kubernetes }}
{{- /* With a kubeconfig, the pod's account is used only if that names it. No cluster has this name. */}}
{{- $account := "/var/run/secrets/kubernetes.io/serviceaccount" }}
{{- $_ := set $reached "@here" (dict "server" "https://kubernetes.default.svc" "ca" (print $account "/ca.crt") "token" (print $account "/token")) }}
{{- $_ = set $config "current-context" "@here" }}
{{- end }}
{{- range $name, $other := $auth.otherClusters }}
{{- $stem := print "../secrets/cluster-" (lower $name) }}
{{- $_ := set $reached $name (dict "server" $other.server "ca" (and $other.ca (print $stem "-ca")) "token" (print $stem "-token")) }}
{{- end }}
{{- range $name, $way := $reached }}
{{- $cluster := dict "server" $way.server }}
{{- with $way.ca }}
{{- $_ := set $cluster "certificate-authority" . }}
{{- end }}
{{- $_ := set $config "clusters" (append $config.clusters (dict "name" $name "cluster" $cluster)) }}
{{- $_ = set $config "users" (append $config.users (dict "name" $name "user" (dict "tokenFile" $way.token))) }}
{{- $_ = set $config "contexts" (append $config.contexts (dict "name" $name "context" (dict "cluster" $name "user" $name))) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runwake.metadata" (list $ "processor") | nindent 2 }}
data:
  kubeconfig: {{ toJson $config | quote }}
{{- end }}

{{- if .Values.reviewer.enabled }}
{{- $this := list $ "reviewer" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
---
# Kubernetes fills in `token` and `ca.crt`.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ include "runwake.account" $this }}
{{- end }}
