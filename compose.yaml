# See docs/deployment.md. It reads THYMA_SECRET_KEY and POSTGRES_PASSWORD from .env.
name: thyma

x-thyma: &thyma
  build:
    context: .
    # The image holds the model, so a change of model needs `--build`.
    args: [THYMA_EMBEDDING_MODEL]
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env
  environment:
    DATABASE_URL: postgres://thyma:${POSTGRES_PASSWORD:?Put a password of letters and digits in .env}@postgres/thyma
    REDIS_URL: redis://redis
    THYMA_SECRET_KEY: ${THYMA_SECRET_KEY:?Put a long random key in .env}

x-background: &background
  <<: *thyma
  # The image's check is the web server's. /metrics and `thyma status` watch the jobs.
  healthcheck:
    disable: true
  depends_on:
    web: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *thyma
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *background
    command: [python, -P, -m, thyma_web.serve, worker]

  beat:
    <<: *background
    command: [python, -P, -m, thyma_web.serve, beat]

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    # Its errors would otherwise quote statements and values, and so the text of memories.
    command: [postgres, --jit=off, --log_min_error_statement=panic, --log_error_verbosity=terse]
    environment:
      POSTGRES_USER: thyma
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    shm_size: 256mb
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, where the server that first creates the database does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=thyma]
      interval: 5s
      retries: 20

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # What is due is recorded in Postgres, so Redis keeps nothing.
    command: [redis-server, --save, "", --maxmemory, 128mb, --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  postgres:
