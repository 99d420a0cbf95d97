apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - autoscaler.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml

# Say here where you pushed the image.
images:
  - name: opserve
    newName: opserve
    newTag: 0.1.0

configMapGenerator:
  - name: opserve
    envs: [server.env]
