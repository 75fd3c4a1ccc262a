{{- if .Values.serviceMonitor.enabled }}
# The Service's name becomes the job label, by which the alerts tell clusters apart.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "cleanpoint.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "cleanpoint.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
