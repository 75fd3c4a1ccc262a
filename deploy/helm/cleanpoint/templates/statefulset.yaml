apiVersion: apps/v1
kind: StatefulSet
{{ include "cleanpoint.metadata" (dict "root" .) }}
spec:
  replicas: {{ int .Values.shards }}
  serviceName: {{ include "cleanpoint.name" . }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "cleanpoint.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cleanpoint.selector" . | nindent 8 }}
      annotations:
        # The agent reads its file once, so a changed file has to replace the pods.
        checksum/config: {{ sha256sum .Values.config | quote }}
        {{- range $name, $value := .Values.podAnnotations }}
        {{ $name }}: {{ $value | quote }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # The links of a Service named cleanpoint are CLEANPOINT_ variables, which the agent reads as settings.
      enableServiceLinks: false
      serviceAccountName: {{ .Values.serviceAccountName | quote }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers:
        - name: agent
          {{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository }}
          image: {{ printf "%s:%v" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            - agent
            - --config=/etc/cleanpoint/agent.toml
            - --listen=0.0.0.0:9746
            - --shard=$(POD_INDEX)/{{ int .Values.shards }}
            - --state-dir=/var/lib/cleanpoint
            - {{ printf "--memory-limit=%s" .Values.memoryLimit | quote }}
            {{- with .Values.bootstrapServer }}
            - {{ printf "--bootstrap-server=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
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
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/cleanpoint, readOnly: true }
            - { name: state, mountPath: /var/lib/cleanpoint }
            - { name: tmp, mountPath: /tmp }
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # One directory for both, since the paths in agent.toml start from its own.
        - name: config
          projected:
            sources:
              - configMap: { name: {{ include "cleanpoint.name" . }} }
              {{- with .Values.existingSecret }}
              - secret: { name: {{ quote . }} }
              {{- end }}
        - { name: tmp, emptyDir: {} }
        {{- if not .Values.persistence.enabled }}
        - { name: state, emptyDir: {} }
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
