# `docker compose up -d` needs no edits; add `--profile demo` before `up` for a simulated company under attack.
# docs/operations.md says where the tokens are.
name: oddlink

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-after-secrets: &after-secrets
  secrets: {condition: service_completed_successfully}

services:
  # Makes random secrets on the first run and keeps them from then on. Each service mounts only its own.
  secrets:
    <<: *confined
    restart: "no"
    build: .
    user: root
    network_mode: none
    entrypoint: [python, /opt/oddlink/bin/first_run.py, /secrets]
    healthcheck: {disable: true}
    volumes:
      - oddlink-secrets:/secrets/oddlink
      - redis-secrets:/secrets/redis
      - prometheus-secrets:/secrets/prometheus
      - grafana-secrets:/secrets/grafana

  oddlink:
    <<: *confined
    build: .
    init: true
    stop_grace_period: 90s
    depends_on:
      <<: *after-secrets
      redis: {condition: service_healthy}
    environment:
      ODDLINK_REDIS_URL_FILE: /secrets/redis-url
      ODDLINK_TOKEN_FILE: /secrets/admin-token
      ODDLINK_INGEST_TOKEN_FILE: /secrets/ingest-token
      ODDLINK_READ_TOKEN_FILE: /secrets/read-token
      ODDLINK_ALERTMANAGER_URL: http://alertmanager:9093
      ODDLINK_PUBLIC_URL: http://localhost:${ODDLINK_PORT:-8000}
    ports: ["127.0.0.1:${ODDLINK_PORT:-8000}:8000"]
    networks: [default, store]
    volumes:
      - oddlink-secrets:/secrets:ro
      - oddlink-data:/data

  redis:
    <<: *confined
    image: redis:7.4-alpine
    user: redis
    command: [redis-server, /etc/redis/redis.conf, --maxmemory, "${REDIS_MEMORY:-6gb}"]
    stop_grace_period: 60s
    depends_on: *after-secrets
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH=$$(cat /secrets/password) redis-cli ping | grep -q PONG']
      interval: 2s
      start_period: 5m
    networks: [store]
    volumes:
      - ./deploy/redis/redis.conf:/etc/redis/redis.conf:ro
      - redis-secrets:/secrets:ro
      - redis-data:/data

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    depends_on: *after-secrets
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://localhost:${PROMETHEUS_PORT:-9090}
      - --web.cors.origin=^$$
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus-secrets:/secrets:ro
      - prometheus-data:/prometheus

  # Not published: it has no login, and its alerts name accounts and hosts. Grafana shows them.
  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager-data:/alertmanager

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    depends_on: *after-secrets
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/admin-password
      GF_SECURITY_SECRET_KEY__FILE: /secrets/secret-key
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/oddlink.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - grafana-secrets:/secrets:ro
      - grafana-data:/var/lib/grafana

  demo:
    <<: *confined
    restart: "no"
    profiles: [demo]
    build: .
    entrypoint: [demo.sh]
    healthcheck: {disable: true}
    depends_on:
      oddlink: {condition: service_healthy}
    environment:
      ODDLINK_URL: http://oddlink:8000
      ODDLINK_TOKEN_FILE: /secrets/admin-token
    volumes:
      - oddlink-secrets:/secrets:ro

networks:
  store: {internal: true}

volumes:
  oddlink-secrets:
  redis-secrets:
  prometheus-secrets:
  grafana-secrets:
  oddlink-data:
  redis-data:
  prometheus-data:
  alertmanager-data:
  grafana-data:
