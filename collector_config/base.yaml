# What every pipeline shares. Give the Collector this file, then one for each destination:
#
#   otelcol-netlift --config base.yaml --config netlift.yaml
#
# Add no sampler and no span filter. A session spans many traces, so dropping some changes its score,
# and keeping mostly errors biases every estimate.
#
# Add no batch processor either: it acknowledges spans that are only in memory. The exporters batch
# what they read from their queues on disk.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC_ADDRESS:-127.0.0.1:4317}
        # As much as netlift takes. Senders do not retry a request that is too large.
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:COLLECTOR_HTTP_ADDRESS:-127.0.0.1:4318}
        max_request_body_size: 67108864

processors:
  # Over the limit, senders get a retryable error.
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
    spike_limit_mib: 128

  redaction:
    allow_all_keys: true
    summary: silent
    # Masking these would merge sessions, users or arms.
    ignored_key_patterns:
      - '^netlift\.'
      - '(^|[._])(id|uuid)$|[a-z]Id$'
      - '(^|[._])model(_name)?$'
      - '^(service|gen_ai\.agent|gen_ai\.tool|process\.executable)\.name$'
    blocked_key_patterns:
      - '(?i)(^|[._-])(authorization|cookie|password|secret|api[._-]?key|(access|auth|refresh)[._-]?token)$'
    blocked_values:
      - '(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----'
      - '(\b|\\[nrt])([sr]k|gsk|xai|hf|glpat|gh[pousr]|github_pat|xox[a-z])[-_][\w-]{16,}'
      - '(AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}'
      - 'eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+'
      - '(?i)bearer [\w.~+/=-]{16,}'
      - '[\w.+-]+@([\w-]+\.)+[A-Za-z]{2,}'
    # Messages are JSON in a string, and a match can start at the n of \n. The backslash that is left
    # still makes a valid escape with this r; with the default, ****, the message could not be parsed.
    masking_string: redacted

extensions:
  file_storage:
    directory: ${env:COLLECTOR_QUEUE_DIR:-collector-queue}
    create_directory: true
    fsync: true
    # Gives the disk back once an outage's backlog is sent.
    compaction:
      on_rebound: true
      directory: ${env:COLLECTOR_QUEUE_DIR:-collector-queue}

service:
  extensions: [file_storage]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:COLLECTOR_METRICS_HOST:-127.0.0.1}
                port: ${env:COLLECTOR_METRICS_PORT:-8888}
