# For the Prometheus Operator. The Service's name becomes the job label, by which the alerts tell clusters apart.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: cleanpoint
  labels:
    app.kubernetes.io/name: cleanpoint
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cleanpoint
  endpoints:
    - port: http
      path: /metrics
      interval: 30s
