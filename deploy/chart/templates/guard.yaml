{{/* The rights and webhooks of the enabled guards, which guards.yaml lists. */}}
{{- if .Values.guard.enabled }}
{{- $guard := .Values.guard }}
{{- $this := list $ "guard" }}
{{- $known := .Files.Get "guards.yaml" | fromYaml }}
{{- $rules := list }}
{{- $noteRules := list }}
{{- range $guard.guards }}
{{- $each := get $known . | required (printf "guard.guards may hold only %s" (keys $known | sortAlpha | join ", ")) }}
{{- $rules = concat $rules $each.rules | uniq }}
{{- $noteRules = concat $noteRules $each.noteRules | uniq }}
{{- end }}
{{- if not (or $guard.tls.ca $guard.webhookAnnotations) }}
{{- fail "set guard.tls.ca, or have it injected through guard.webhookAnnotations" }}
{{- end }}

{{- if and .Values.rbac.create $rules }}
{{- range $guard.namespaces | uniq | default (list "") }}
{{- include "runwake.grant" (dict "to" $this "purpose" "act" "namespace" . "rules" $rules) }}
{{- end }}
{{- end }}
{{- if and .Values.rbac.create $noteRules }}
{{- include "runwake.grant" (dict "to" $this "purpose" "note" "namespace" .Release.Namespace "rules" $noteRules) }}
{{- end }}

{{- range $kind := list "MutatingWebhookConfiguration" "ValidatingWebhookConfiguration" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  # Webhooks are called in the order of these names, and Kubeflow's is cache-webhook-kubeflow.
  name: a-{{ include "runwake.sharedName" $this }}
  labels:
    {{- include "runwake.labels" $this | nindent 4 }}
  annotations: {{ toJson $guard.webhookAnnotations }}
webhooks:
  {{- range $name := $guard.guards | uniq }}
  {{- $client := dict "service" (dict "name" (include "runwake.name" $this) "namespace" $.Release.Namespace "port" 8080 "path" (printf "/%s" $name)) }}
  {{- with $guard.tls.ca }}
  {{- $_ := set $client "caBundle" (b64enc .) }}
  {{- end }}
  {{- $added := dict "clientConfig" $client }}
  {{- with $guard.namespaces }}
  {{- $_ := set $added "namespaceSelector" (dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (toStrings .)))) }}
  {{- end }}
  {{- range get (get $known $name) $kind }}
  - {{ merge . $added | toJson }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
