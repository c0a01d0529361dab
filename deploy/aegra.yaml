# Two gateways on one Postgres, before two Aegra processes with Redis. See docs/reference/gateway.md.
#   docker compose --env-file .env -f deploy/aegra.yaml up
name: signoff-aegra

x-gateway: &gateway
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [signoff, gateway, --upstream, "http://aegra:8000", --host, 0.0.0.0]
  init: true
  restart: unless-stopped # it stops if Aegra is not up yet
  networks: [default, inside]
  depends_on: [aegra]
  environment:
    SIGNOFF_LEDGER_URL: postgresql://postgres:${LEDGER_PASSWORD:?Choose one}@ledger/postgres
    SIGNOFF_CONSOLE_URL: ${SIGNOFF_CONSOLE_URL:-http://127.0.0.1:8501}
    SIGNOFF_CONFIG: /etc/signoff.toml
  configs:
    - source: rules
      target: /etc/signoff.toml

services:
  gateway-1:
    <<: *gateway
    ports: ["127.0.0.1:2025:2025"] # put a load balancer with TLS before both
  gateway-2:
    <<: *gateway
    ports: ["127.0.0.1:2026:2025"]

  ledger:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${LEDGER_PASSWORD:?Choose one}
    volumes: ["ledger:/var/lib/postgresql/data"]

  aegra: # it has no published port, and so only the gateways reach it
    image: ${AEGRA_IMAGE:?Name your image, which serves on port 8000}
    deploy:
      replicas: 2
    restart: unless-stopped
    networks: [inside]
    depends_on: [state, redis]
    environment:
      DATABASE_URL: postgresql://postgres:${STATE_PASSWORD:?Choose one}@state/postgres
      REDIS_BROKER_ENABLED: "true"
      REDIS_URL: redis://redis:6379/0
      BG_JOB_MAX_RETRIES: "0" # a second attempt at a run could pass a breakpoint

  state:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    networks: [inside]
    environment:
      POSTGRES_PASSWORD: ${STATE_PASSWORD:?Choose one}
    volumes: ["state:/var/lib/postgresql/data"]

  redis:
    image: redis:7
    restart: unless-stopped
    networks: [inside]

networks:
  inside:

volumes:
  ledger:
  state:

configs:
  rules:
    file: ../signoff.toml
