# Collector, netlift, Prometheus and Grafana on one machine. See docs/deploying.md.
#
# COMPOSE_PROFILES=clickhouse adds a ClickHouse server, which the Collector then writes and netlift reads.
# Use the variable: `--profile` would start the server but leave the other two as they are.
name: netlift

services:
  collector:
    build: { context: ., target: collector }
    command: ["--config=/etc/collector/${COMPOSE_PROFILES:-netlift}.yaml"]
    environment:
      NETLIFT_OTLP_ADDRESS: netlift:4317
      NETLIFT_SERVE_WRITE_TOKEN: &write-token ${NETLIFT_SERVE_WRITE_TOKEN:?set it to 16 or more random characters}
      CLICKHOUSE_ENDPOINT: tcp://clickhouse:9000
      CLICKHOUSE_USER: otel
      CLICKHOUSE_PASSWORD: &clickhouse-password ${CLICKHOUSE_PASSWORD:?set it to a random string}
      CLICKHOUSE_TTL: 720h
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["collector-queue:/queue"]
    depends_on: &after-clickhouse
      clickhouse: { condition: service_healthy, required: false }
    restart: unless-stopped

  netlift:
    build: { context: ., target: netlift }
    environment:
      NETLIFT_SERVE_WRITE_TOKEN: *write-token
      NETLIFT_SERVE_READ_TOKEN: ${NETLIFT_SERVE_READ_TOKEN:?set it to 16 or more random characters}
      NETLIFT_SERVE_TUNE_TOKEN: ${NETLIFT_SERVE_TUNE_TOKEN:-}
      NETLIFT_SERVE_BACKEND: ${COMPOSE_PROFILES:+clickhouse://otel@clickhouse:8123/otel?password_file=/run/secrets/clickhouse-password}
    secrets: [clickhouse-password]
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["netlift-data:/data"]
    depends_on: *after-clickhouse
    stop_grace_period: 60s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    configs: [{ source: prometheus, target: /etc/prometheus/prometheus.yml }]
    secrets: [read-token]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["prometheus-data:/prometheus", "./grafana/alerts:/etc/prometheus/alerts:ro"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a random string}
      PROMETHEUS_URL: http://prometheus:9090
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana-data:/var/lib/grafana
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards/netlift:ro
    restart: unless-stopped

  clickhouse:
    profiles: [clickhouse]
    image: clickhouse/clickhouse-server:25.8.4.13
    environment:
      CLICKHOUSE_DB: otel
      CLICKHOUSE_USER: otel
      CLICKHOUSE_PASSWORD: *clickhouse-password
    volumes: ["clickhouse-data:/var/lib/clickhouse"]
    ulimits: { nofile: 262144 }
    healthcheck:
      # By name: while it sets itself up, the image runs a temporary server on loopback.
      test: [CMD, wget, --quiet, --spider, "http://clickhouse:8123/ping"]
      interval: 5s
      retries: 30
    restart: unless-stopped

configs:
  prometheus:
    content: |
      rule_files: [/etc/prometheus/alerts/*.yaml]
      scrape_configs:
        - job_name: netlift
          scrape_interval: 30s
          authorization:
            credentials_file: /run/secrets/read-token
          static_configs:
            - targets: ["netlift:9464"]
        - job_name: collector
          scrape_interval: 30s
          static_configs:
            - targets: ["collector:8888"]

secrets:
  clickhouse-password:
    environment: CLICKHOUSE_PASSWORD
  read-token:
    environment: NETLIFT_SERVE_READ_TOKEN

volumes:
  clickhouse-data:
  collector-queue:
  grafana-data:
  netlift-data:
  prometheus-data:
