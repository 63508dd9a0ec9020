# PostgreSQL, the API and the trainer. `make up` writes the secrets to .env and starts them.
# See docs/deployment.md.

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  # Unlike the default driver, this one rotates its files.
  logging: {driver: local}

x-penchant: &penchant
  <<: *confined
  build: .
  volumes: [data:/data]

# A name with no value takes it from .env, if it is there.
x-settings: &settings
  PENCHANT_DATABASE_URL: postgresql://penchant@postgres/penchant
  # Outside the URL, a password needs no escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?run `make up`, which writes it to .env}
  PENCHANT_DATABASE_TIMEOUT:
  PENCHANT_RATING_SCALE:
  PENCHANT_CORS_ORIGINS:
  PENCHANT_LOG_REQUESTS:
  PENCHANT_THREADS:
  PENCHANT_RETRAIN_SHARE:
  PENCHANT_RETRAIN_SECONDS:
  PENCHANT_KEEP_VERSIONS:
  PENCHANT_KEEP_DAYS:
  PENCHANT_LEASE_SECONDS:

services:
  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    environment:
      POSTGRES_USER: penchant
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    tmpfs: [/tmp, "/run/postgresql:mode=1777"]
    # Parallel queries outgrow the default of 64 MB.
    shm_size: 512mb
    healthcheck:
      # While the image sets up a new database, it answers on the Unix socket but not over TCP.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=penchant]
      interval: 5s
      start_period: 3m

  api:
    <<: *penchant
    command: [penchant, serve, --host=0.0.0.0, --no-trainer, "--workers=${API_WORKERS:-1}"]
    environment:
      <<: *settings
      PENCHANT_API_KEY: ${PENCHANT_API_KEY:?run `make up`, which writes it to .env}
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    depends_on:
      postgres: {condition: service_healthy}

  trainer:
    <<: *penchant
    # It cannot wait for the API to migrate: an API whose snapshot is gone is not ready until a trainer runs.
    command: [sh, -c, penchant migrate && exec penchant trainer]
    environment: *settings
    healthcheck:
      test: [CMD, penchant, trainer, --check]
      interval: 30s
      timeout: 20s
      start_period: 1m
    depends_on:
      postgres: {condition: service_healthy}

volumes:
  postgres:
  data:
