# The default target is netlift. `--target collector` gives the Collector of collector_config/builder.yaml.

FROM golang:1.26.8-bookworm AS collector-build
WORKDIR /src
COPY Makefile ./
COPY collector_config/builder.yaml collector_config/
RUN make collector

FROM debian:12.12-slim AS collector
RUN useradd --uid 10001 collector && install -d -o collector /queue
COPY --from=collector-build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=collector-build /src/.tools/otelcol-netlift /usr/local/bin/
COPY collector_config /etc/collector
ENV COLLECTOR_GRPC_ADDRESS=0.0.0.0:4317 \
    COLLECTOR_HTTP_ADDRESS=0.0.0.0:4318 \
    COLLECTOR_METRICS_HOST=0.0.0.0 \
    COLLECTOR_QUEUE_DIR=/queue
USER 10001
VOLUME /queue
EXPOSE 4317 4318 8888
ENTRYPOINT ["otelcol-netlift", "--config=/etc/collector/base.yaml"]
CMD ["--config=/etc/collector/netlift.yaml"]

# Not Alpine: the embedded ClickHouse needs glibc.
FROM python:3.12.12-slim-bookworm AS netlift
RUN --mount=target=/src pip install --no-cache-dir "/src[estimator]"
RUN useradd --uid 10001 --create-home netlift && install -d -o netlift /data
# Beyond loopback, netlift refuses to start until it is given tokens.
ENV NETLIFT_SERVE_HOST=0.0.0.0 \
    NETLIFT_SERVE_DATA=/data
USER 10001
VOLUME /data
EXPOSE 4317 4318 9464
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["netlift"]
CMD ["serve"]
