# Headless, since each pod has other topics and must be scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: cleanpoint
  labels:
    app.kubernetes.io/name: cleanpoint
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: cleanpoint
  ports:
    - name: http
      port: 9746
      targetPort: http
