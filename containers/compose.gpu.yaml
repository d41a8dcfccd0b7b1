# Gives the embedding work a GPU:
#   docker compose -f containers/compose.yaml -f containers/compose.gpu.yaml up --detach
services:
  deploy:
    command: dante deploy --store /data/store --device cuda ${DANTE_DEPLOY_OPTIONS:-}

  gpu-worker:
    image: dante:cuda
    pull_policy: build
    build:
      context: ..
      dockerfile: containers/Containerfile
      args:
        DEVICE: cuda
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
