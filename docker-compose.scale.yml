# Adds a proxy before several API replicas, a second trainer, S3 for snapshots and a Dask cluster.
# To use it, put this line in .env: COMPOSE_FILE=docker-compose.yml:docker-compose.scale.yml

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging: {driver: local}

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: penchant
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run `make up`, which writes it to .env}

x-settings: &settings
  <<: *s3-keys
  AWS_ENDPOINT: http://s3:8333
  AWS_REGION: us-east-1
  PENCHANT_SNAPSHOT_URL: s3://penchant/snapshots

# Dask runs whatever it is sent, so it gets no secrets, and a network that only the trainers share.
x-dask: &dask
  <<: *confined
  build: .
  networks: [dask]
  healthcheck:
    test: [CMD, probe, "127.0.0.1:8787", /health]
    interval: 5s
    start_period: 1m

services:
  proxy:
    <<: *confined
    image: caddy:2.11-alpine
    user: nobody
    # The image's binary asks for this capability, and does not start without it.
    cap_add: [NET_BIND_SERVICE]
    command: [caddy, run, --config=/etc/caddy/Caddyfile]
    environment: {XDG_DATA_HOME: /tmp}
    volumes: [./deploy/Caddyfile:/etc/caddy/Caddyfile:ro]
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8000/health/ready"]
      interval: 5s
      start_period: 1m
    depends_on:
      api: {condition: service_healthy}

  api:
    deploy:
      replicas: ${API_REPLICAS:-2}
    environment: *settings
    ports: !reset []
    # Each container gets a /data of its own, which the image declares.
    volumes: !reset []
    depends_on:
      s3: {condition: service_healthy}

  trainer:
    deploy:
      replicas: 2
    environment:
      <<: *settings
      PENCHANT_DASK_SCHEDULER: tcp://scheduler:8786
    networks: [default, dask]
    volumes: !reset []
    depends_on:
      s3: {condition: service_healthy}
      worker: {condition: service_healthy}

  s3:
    <<: *confined
    image: chrislusf/seaweedfs:4.18
    user: seaweed
    entrypoint: [weed, -logtostderr, server]
    command:
      - -dir=/data
      # The parts behind the S3 gateway ask for no key, so they listen on loopback.
      - -ip=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -volume.preStopSeconds=0
    environment: *s3-keys
    volumes: [s3:/data]
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 1m

  scheduler:
    <<: *dask
    command: [dask, scheduler, --host=0.0.0.0, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]

  worker:
    <<: *dask
    command:
      - sh
      - -c
      - exec dask worker tcp://scheduler:8786 --host=$$HOSTNAME --no-dashboard --dashboard-address=127.0.0.1:8787
    deploy:
      replicas: ${DASK_WORKERS:-2}
    depends_on:
      scheduler: {condition: service_healthy}

networks:
  dask:
    internal: true

volumes:
  s3:
