image:
  # Required. Build the image from the Dockerfile, and push it where the cluster can pull it.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

# The brokers. It may be empty if `config` or the client settings name them.
bootstrapServer: ""

# The text of agent.toml. It goes into a ConfigMap, so keep passwords in `existingSecret`.
config: ""

# A Secret whose files appear beside agent.toml, such as client.properties and key lists.
existingSecret: ""

# Each pod watches one share of the topics.
shards: 1

# The agent's --memory-limit. Keep the container's limit at least a third above it.
memoryLimit: 768MiB
resources:
  requests: { cpu: 200m, memory: 1Gi }
  limits: { memory: 1Gi }

# A volume for each shard, so that a new pod goes on from the state of the last.
# Kubernetes lets none of these change after the install.
persistence:
  enabled: true
  size: 5Gi
  # The cluster's default class if empty.
  storageClass: ""

# The first two need the Prometheus Operator. A stock kube-prometheus-stack selects only those
# with the label `release: NAME`, where NAME is the stack's own Helm release.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
serviceAccountName: ""
nodeSelector: {}
tolerations: []
affinity: {}

podSecurityContext:
  runAsNonRoot: true
  # The group of the image's user, which has to write to the volume.
  fsGroup: 65532
  # Otherwise each mount would open the agent's private directory to that group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
