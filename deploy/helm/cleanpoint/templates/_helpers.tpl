{{/* A StatefulSet's name gets a suffix of 11 characters in a label, and a label holds at most 63. */}}
{{- define "cleanpoint.name" -}}
{{- $name := ternary .Release.Name (printf "%s-cleanpoint" .Release.Name) (contains "cleanpoint" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "cleanpoint.selector" -}}
app.kubernetes.io/name: cleanpoint
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context as `root`, and optionally a `suffix` for the name and further `labels`. */}}
{{- define "cleanpoint.metadata" -}}
metadata:
  name: {{ include "cleanpoint.name" .root }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "cleanpoint.selector" .root | nindent 4 }}
    app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ .root.Release.Service }}
    {{- range $name, $value := .labels }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
{{- end }}

{{/* The chart's dashboards/ is a link to the repository's, so the rules and the JSON have one copy. */}}
{{- define "cleanpoint.shipped" -}}
{{- $path := printf "dashboards/%s" .file -}}
{{- .root.Files.Get $path | required (printf "%s is missing. Use the chart from a whole clone, or package it there." $path) -}}
{{- end }}
