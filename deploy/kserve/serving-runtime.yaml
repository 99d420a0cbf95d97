apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: opserve
spec:
  annotations:
    prometheus.kserve.io/port: "9464"
    prometheus.kserve.io/path: /metrics
  # No autoSelect: KServe's Triton runtime has these formats too, and its callers send no token.
  supportedModelFormats:
    - {name: onnx, version: "1"}
    - {name: triton, version: "2"}
  protocolVersions: [v2, grpc-v2]
  volumes:
    # No pod starts without it. A runtime cannot set fsGroup, so the file is for any user to read.
    - name: token
      secret: {secretName: opserve-token, defaultMode: 0444}
  containers:
    - name: kserve-container
      image: opserve:0.1.0 # Say here where you pushed the image.
      env:
        - {name: OPSERVE_TOKEN_FILE, value: "/etc/opserve/token"}
        # Where KServe puts what the InferenceService's storageUri names.
        - {name: OPSERVE_MODEL_REPOSITORY, value: "/mnt/models"}
        - {name: OPSERVE_RELOAD_INTERVAL, value: "30s"}
        # The ports of KServe's Triton runtime. Calls go to the first by default.
        - {name: OPSERVE_HTTP_LISTEN, value: "0.0.0.0:8080"}
        - {name: OPSERVE_LISTEN, value: "0.0.0.0:9000"}
        - {name: OPSERVE_METRICS_LISTEN, value: "0.0.0.0:9464"}
        - {name: OPSERVE_LOG_FORMAT, value: "json"}
        # These two, and 5 s to exit, fit a pod's default of 30 s.
        - {name: OPSERVE_DRAIN_DELAY, value: "5s"}
        - {name: OPSERVE_GRACE_PERIOD, value: "20s"}
      volumeMounts:
        - {name: token, mountPath: /etc/opserve, readOnly: true}
      resources:
        limits: {cpu: "2", memory: 2Gi}
        requests: {cpu: "2", memory: 2Gi}
      # The ports open once every model is loaded, which may take 10 minutes.
      startupProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 300
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 2
        timeoutSeconds: 2
      livenessProbe:
        httpGet: {path: /v2/health/live, port: 8080}
        periodSeconds: 10
        timeoutSeconds: 5
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
