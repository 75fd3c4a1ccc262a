{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "cleanpoint.metadata" (dict "root" . "suffix" "-dashboards" "labels" .Values.dashboards.labels) }}
# Grafana's sidecar writes the files of every ConfigMap to one directory, so their names say whose they are.
data:
  {{- range list "overview.json" "topic.json" }}
  cleanpoint-{{ . }}: {{ include "cleanpoint.shipped" (dict "root" $ "file" .) | quote }}
  {{- end }}
{{- end }}
