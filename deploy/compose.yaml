# The console and the watcher, beside a server that runs elsewhere. See docs/reference/servers.md.
#   docker compose --env-file .env -f deploy/compose.yaml up
name: signoff

x-signoff: &signoff
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  volumes:
    - ledger:/home/signoff/.local # the trail of a server with no guard

x-addresses: &addresses
  SIGNOFF_URL: ${SIGNOFF_URL:?Name the LangGraph server}
  SIGNOFF_CONSOLE_URL: ${SIGNOFF_CONSOLE_URL:-http://127.0.0.1:8501}
  LANGSMITH_API_KEY: ${LANGSMITH_API_KEY:-}

services:
  console:
    <<: *signoff
    environment: *addresses
    ports:
      - 127.0.0.1:8501:8501 # put a proxy with TLS in front

  watcher:
    <<: *signoff
    command: [signoff, watch]
    env_file: # it notifies for a server with no guard, and the addresses may hold ${NAME}s
      - path: ../.env
        required: false
    environment:
      <<: *addresses
      SIGNOFF_TOKEN: ${SIGNOFF_WATCHER_TOKEN:-}
      SIGNOFF_CONFIG: /etc/signoff.toml
    configs:
      - source: rules
        target: /etc/signoff.toml

volumes:
  ledger:

configs:
  rules:
    file: ../signoff.toml
