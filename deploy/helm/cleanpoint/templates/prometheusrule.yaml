{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "cleanpoint.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  {{- include "cleanpoint.shipped" (dict "root" . "file" "alerts.yml") | nindent 2 }}
{{- end }}
