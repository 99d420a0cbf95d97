apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: opserve
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: opserve}
  minReplicas: 3
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
