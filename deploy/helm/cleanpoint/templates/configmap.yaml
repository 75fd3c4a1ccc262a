apiVersion: v1
kind: ConfigMap
{{ include "cleanpoint.metadata" (dict "root" .) }}
data:
  agent.toml: {{ .Values.config | quote }}
