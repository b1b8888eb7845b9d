# `deploy/up FOLDER` writes the .env that this reads, and starts it. See docs/deploy.md.
name: depute

# The worker and the web server share their volumes, and so are one machine to depute.
x-depute: &depute
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      BASE: ${DEPUTE_BASE_IMAGE:-node:22-bookworm-slim}
      TOOLCHAIN: ${DEPUTE_TOOLCHAIN-}
      AGENT_CLIS: ${DEPUTE_AGENT_CLIS-@anthropic-ai/claude-code @openai/codex opencode-ai}
      APT_PACKAGES: ${DEPUTE_APT_PACKAGES-}
      USER_ID: ${DEPUTE_UID:?run deploy/up}
      GROUP_ID: ${DEPUTE_GID:?run deploy/up}
  user: ${DEPUTE_UID}:${DEPUTE_GID}
  working_dir: ${DEPUTE_WORKSPACE:?run deploy/up}
  environment:
    DEPUTE_REDIS_URL: redis://:${DEPUTE_REDIS_PASSWORD}@redis:${DEPUTE_REDIS_PORT:-8643}/0
  env_file:
    - path: agents.env
      required: false
  volumes:
    - data:/data
    - sign-ins:/home/depute
    # At its host path, so that a path means the same on both sides.
    - type: bind
      source: ${DEPUTE_WORKSPACE}
      target: ${DEPUTE_WORKSPACE}
  security_opt: [no-new-privileges:true]
  cap_drop: [ALL]
  restart: unless-stopped

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 30s

services:
  redis:
    image: redis:7.4-alpine
    command:
      - redis-server
      - --port
      - ${DEPUTE_REDIS_PORT:-8643}
      - --requirepass
      - ${DEPUTE_REDIS_PASSWORD:?run deploy/up}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
    environment:
      REDISCLI_AUTH: ${DEPUTE_REDIS_PASSWORD}
    ports:
      - 127.0.0.1:${DEPUTE_REDIS_PORT:-8643}:${DEPUTE_REDIS_PORT:-8643}
    volumes:
      - redis:/data
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli -p ${DEPUTE_REDIS_PORT:-8643} ping | grep -q PONG"]
    restart: unless-stopped

  worker:
    <<: *depute
    hostname: depute-worker
    command: [depute, up, --foreground, --workers, "${DEPUTE_WORKERS:-1}"]
    depends_on:
      redis:
        condition: service_healthy
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'depute status | grep -q "^Worker $$(cat $$DEPUTE_HOME/identity/machine)-"']

  web:
    <<: *depute
    # Every address of the container, which the host publishes on loopback alone.
    command: [depute, serve, --host, 0.0.0.0, --port, "${DEPUTE_WEB_PORT:-8642}"]
    ports:
      - 127.0.0.1:${DEPUTE_WEB_PORT:-8642}:${DEPUTE_WEB_PORT:-8642}
    # After the worker, so that two containers do not fill the same new volumes at once.
    depends_on:
      worker:
        condition: service_started
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:${DEPUTE_WEB_PORT:-8642}/"]

volumes:
  redis:
  # The machine's identity, config, trust, raw output, snapshots and the API's token.
  data:
  # The agents' home folder: their sign-ins, settings and conversations.
  sign-ins:
