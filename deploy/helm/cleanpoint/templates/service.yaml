# Headless, since each pod has other topics and must be scraped by itself.
apiVersion: v1
kind: Service
{{ include "cleanpoint.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  selector:
    {{- include "cleanpoint.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 9746
      targetPort: http
