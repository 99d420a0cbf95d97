apiVersion: apps/v1
kind: Deployment
metadata:
  name: opserve
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: opserve
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # Lets DNS caches learn of a new pod before the next old one goes.
  minReadySeconds: 30
  # Longer than the startup probe waits.
  progressDeadlineSeconds: 900
  template:
    metadata:
      labels:
        app.kubernetes.io/name: opserve
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # Or a Service named opserve would add OPSERVE_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001 # The image's, so that it can read the token.
        seccompProfile: {type: RuntimeDefault}
      # A pod whose node is out of reach leaves the Service's name, and must not return to it.
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: opserve
      volumes:
        - name: token
          secret: {secretName: opserve-token, defaultMode: 0440}
        - name: models
          persistentVolumeClaim: {claimName: opserve-models, readOnly: true}
      containers:
        - name: opserve
          image: opserve
          envFrom:
            - configMapRef: {name: opserve}
          volumeMounts:
            - {name: token, mountPath: /etc/opserve, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          resources:
            # The server takes a compute thread for each CPU, and half of the memory for tensors.
            limits: {cpu: "2", memory: 2Gi}
            requests: {cpu: "2", memory: 2Gi}
          # The port opens once every model is loaded, which may take 10 minutes.
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          # A pod that hangs is restarted before it leaves the Service's name. Or it could miss
          # writes to resident tensors, and return with the old values.
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 40
          livenessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
