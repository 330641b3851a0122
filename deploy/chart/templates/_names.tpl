{{/* Templates that concern one service take (list $ "watcher"). */}}

{{- define "runwake.name" -}}
{{- $release := (first .).Release.Name -}}
{{- $stem := contains "runwake" $release | ternary $release (printf "%s-runwake" $release) -}}
{{ $stem | trunc 53 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{/* For objects outside the release's namespace, where two releases may have one name. */}}
{{- define "runwake.sharedName" -}}
{{ include "runwake.name" . }}-{{ (first .).Release.Namespace }}
{{- end }}

{{- define "runwake.account" -}}
{{- $account := (get (first .).Values (last .)).serviceAccount | default (dict "create" true) -}}
{{- if $account.create -}}
{{ $account.name | default (include "runwake.name" .) }}
{{- else -}}
{{ required (printf "set %s.serviceAccount.name to an existing account" (last .)) $account.name }}
{{- end -}}
{{- end }}

{{- define "runwake.selector" -}}
app.kubernetes.io/name: runwake
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "runwake.labels" -}}
{{ include "runwake.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "runwake.metadata" -}}
name: {{ include "runwake.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "runwake.labels" . | nindent 2 }}
{{- end }}
