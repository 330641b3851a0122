{{- if and .Values.processor.enabled .Values.database.migration.url.secret }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "runwake.metadata" (list $ "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    {{- include "runwake.pod" (list $ "migrate") | nindent 4 }}
{{- end }}
