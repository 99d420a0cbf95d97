# Three replicas behind HAProxy at 127.0.0.1:50051, with Prometheus at 127.0.0.1:9090.
# Clients need a token from secrets/token, which docs/deployment.md shows how to make.
# The model repository is the folder $MODELS, or else ./models.
name: opserve

services:
  opserve:
    image: opserve
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    secrets: [token]
    volumes: ["${MODELS:-./models}:/models:ro"]
    environment:
      OPSERVE_TOKEN_FILE: /run/secrets/token
      OPSERVE_MODEL_REPOSITORY: /models
      OPSERVE_RELOAD_INTERVAL: 10s
      OPSERVE_METRICS_LISTEN: 0.0.0.0:9464
      OPSERVE_DRAIN_DELAY: 2s # For the proxy's health check to notice.
      OPSERVE_GRACE_PERIOD: 20s
    healthcheck:
      start_period: 10m # For the models to load. The check itself is the image's.
    stop_grace_period: 30s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    deploy:
      replicas: 3
      resources:
        # The server sizes its pool and its memory budget by these.
        limits: {cpus: "2", memory: 2G}

  proxy:
    image: haproxy:2.6
    depends_on:
      opserve: {condition: service_healthy}
    ports: ["127.0.0.1:50051:50051"]
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
      - ./resident_home.lua:/usr/local/etc/haproxy/resident_home.lua:ro
      - proxy-state:/var/lib/haproxy
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus.yml:/etc/prometheus/prometheus.yml:ro"]
    restart: unless-stopped

volumes:
  proxy-state:

secrets:
  token:
    file: ./secrets/token
