# Edit cams.yaml, and then: REDIS_PASSWORD=... CAMERA_PASSWORD=... docker compose up -d
name: reid-pipeline
services:
  pipeline:
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}   # or cuda, with `gpus: all`
    environment:
      REID_REDIS_PASSWORD: ${REDIS_PASSWORD:?choose a password for Redis}
      CAMERA_PASSWORD: ${CAMERA_PASSWORD:-}
    volumes: ["./cams.yaml:/config/cams.yaml:ro", "cache:/cache", "data:/data"]
    ports: ["127.0.0.1:8750:8750"]
    networks: [default, gallery]
    depends_on:
      redis: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 30s
  redis:
    image: redis:7
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?choose a password for Redis}
    # The settings go in on stdin, with the password as a hash, so that no process list shows it.
    command:
      - bash
      - -c
      - |
        exec redis-server - <<SETTINGS
        user default on #$$(printf %s "$$REDISCLI_AUTH" | sha256sum | cut -c1-64) ~* &* +@all
        appendonly yes
        appendfsync always
        save ""
        maxmemory-policy noeviction
        SETTINGS
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
    volumes: ["redis:/data"]
    networks: [gallery]
    restart: unless-stopped
networks:
  gallery: {internal: true}
volumes: {cache: {}, data: {}, redis: {}}
