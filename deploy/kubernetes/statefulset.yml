# Each pod watches the share of the topics that its ordinal gives it. The label that holds the ordinal needs
# Kubernetes 1.28. To scale, change replicas and the number after the slash in --shard together.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cleanpoint
  labels:
    app.kubernetes.io/name: cleanpoint
spec:
  replicas: 3
  serviceName: cleanpoint
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: cleanpoint
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cleanpoint
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: cleanpoint:0.2.0
          args:
            - agent
            - --config=/etc/cleanpoint/agent.toml
            - --listen=0.0.0.0:9746
            - --shard=$(POD_INDEX)/3
            - --memory-limit=768MiB
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          ports:
            - name: http
              containerPort: 9746
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          # /ready waits for the first scan, which on a large cluster would hold up a rollout for hours.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 200m, memory: 1Gi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/cleanpoint
              readOnly: true
            # Keys that do not fit in memory go to temporary files.
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
        - name: config
          secret:
            secretName: cleanpoint
