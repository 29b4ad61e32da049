# To `netlift serve`. Use after base.yaml.

exporters:
  otlp_grpc/netlift:
    # No default: netlift's own is the address that this Collector listens on, which would make a loop.
    endpoint: ${env:NETLIFT_OTLP_ADDRESS}
    headers:
      authorization: Bearer ${env:NETLIFT_SERVE_WRITE_TOKEN:-none}
      # The Collector drops what is refused for its token. With this, netlift has it retry, so spans wait.
      netlift-wrong-token: retry
    tls:
      insecure: ${env:NETLIFT_OTLP_INSECURE:-true}
    # Not zstd or snappy: netlift's gRPC library cannot unpack them, and the Collector would drop the spans.
    compression: gzip
    timeout: 30s
    retry_on_failure:
      initial_interval: 1s
      # Never give up: during an outage the queue fills, and then senders are told to retry.
      max_elapsed_time: 0s
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: ${env:COLLECTOR_QUEUE_BYTES:-1073741824}
      batch:
        sizer: bytes
        flush_timeout: 1s
        min_size: 524288
        # Half of what netlift takes in a request.
        max_size: 33554432

service:
  pipelines:
    traces/netlift:
      receivers: [otlp]
      processors: [memory_limiter, redaction]
      exporters: [otlp_grpc/netlift]
    # Coding agents and some instrumentations put the user's words in logs only.
    logs/netlift:
      receivers: [otlp]
      processors: [memory_limiter, redaction]
      exporters: [otlp_grpc/netlift]
