{{- if .Values.ingress.enabled }}
{{- if not .Values.processor.enabled }}
{{- fail "the ingress needs the processor: set ingress.enabled to false where that is off" }}
{{- end }}
{{- $ingress := .Values.ingress }}
{{- $this := list $ "processor" }}
{{- $host := required "set ingress.host to the page's host name" $ingress.host }}
{{- $backend := dict "name" (include "runwake.name" $this) "port" (dict "name" "http") }}
{{- with $ingress.backend.service }}
{{- $backend = dict "name" . "port" (dict "number" $ingress.backend.port) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {{ toJson $backend }}}}]
{{- end }}

{{- $policy := .Values.networkPolicy }}
{{- if and $policy.enabled .Values.ingress.enabled (not $policy.apiFrom) }}
{{- fail "set networkPolicy.apiFrom to your proxy or ingress controller, which would be shut out" }}
{{- end }}
{{- range $service := list "watcher" "processor" "guard" "reconciler" "notifier" }}
{{- if and $policy.enabled (get $.Values $service).enabled }}
{{- $this := list $ $service }}
{{- $peers := concat $policy.metricsFrom (eq $service "processor" | ternary $policy.apiFrom list) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "runwake.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "runwake.selector" $this | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers lets everyone in, so there is then no rule. */}}
  {{- if eq $service "guard" }}
  ingress: [{ports: [{port: 8080}]}]
  {{- else if $peers }}
  ingress: [{ports: [{port: 8080}], from: {{ toJson $peers }}}]
  {{- end }}
{{- end }}
{{- end }}
