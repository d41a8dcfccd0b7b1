# DANTE as a service on one machine:
#   DANTE_PASSWORD=... docker compose -f containers/compose.yaml up --detach
name: dante

x-dante: &dante
  image: dante:cpu
  # The server's service builds this image.
  pull_policy: never
  init: true
  restart: unless-stopped
  volumes: [data:/data]
  environment:
    PREFECT_API_URL: http://server:4200/api
    PREFECT_API_AUTH_STRING: &login dante:${DANTE_PASSWORD:?choose a password for Prefect and its database}
    # Passed on if they are set, for publishing to S3.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
  depends_on:
    deploy: {condition: service_completed_successfully}

services:
  database:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${DANTE_PASSWORD}
    networks: [database]
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which stays closed while the first start initialises the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  server:
    image: dante:cpu
    pull_policy: build
    build:
      context: ..
      dockerfile: containers/Containerfile
      args:
        TORCH_INDEX: ${TORCH_CPU_INDEX:-}
    command: prefect server start --host 0.0.0.0
    init: true
    restart: unless-stopped
    environment:
      PREFECT_SERVER_API_AUTH_STRING: *login
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: database
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: ${DANTE_PASSWORD}
    networks: [default, database]
    ports: ["127.0.0.1:4200:4200"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:4200/api/health")
      interval: 10s
      start_period: 3m
    depends_on:
      database: {condition: service_healthy}

  deploy:
    <<: *dante
    command: dante deploy --store /data/store --device cpu ${DANTE_DEPLOY_OPTIONS:-}
    restart: "no"
    depends_on:
      server: {condition: service_healthy}

  cpu-worker:
    <<: *dante
    command: prefect worker start --pool dante-cpu

  gpu-worker:
    <<: *dante
    command: prefect worker start --pool dante-gpu

  releases:
    <<: *dante
    command: python -m http.server 8000 --directory /data/store/releases
    environment: {}
    volumes: [data:/data:ro]
    ports: ["127.0.0.1:8000:8000"]

networks:
  database: {internal: true}

volumes:
  data:
  database:
