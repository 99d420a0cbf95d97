apiVersion: v1
kind: Service
metadata:
  name: opserve
spec:
  # Headless: the name gives every ready pod, and clients take turns over them. A cluster IP would
  # send all the calls of a connection to one pod.
  clusterIP: None
  selector:
    app.kubernetes.io/name: opserve
  ports:
    - {name: grpc, port: 50051, appProtocol: kubernetes.io/h2c}
