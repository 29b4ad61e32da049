"""The `otel_traces` table.

Columns, types, partitions and order are those of the Collector's clickhouseexporter v0.165.0, so
one query serves both tables. Its skip indexes are left out: they slow every insert, and no query
here uses them. `DroppedAttributes` and `IngestedAt` are ours, and a Collector's table lacks them.
"""

DATABASE = "otel"
TABLE = "otel_traces"

OLD_PARTS_SECONDS = 60

KINDS = ("Unspecified", "Internal", "Server", "Client", "Producer", "Consumer")

_MAP = "Map(LowCardinality(String), String)"
_COLUMNS = {
    "TraceId": "String",
    "SpanId": "String",
    "ParentSpanId": "String",
    "TraceState": "String",
    "SpanName": "LowCardinality(String)",
    "SpanKind": "LowCardinality(String)",
    "ServiceName": "LowCardinality(String)",
    "ResourceAttributes": _MAP,
    "ScopeName": "String",
    "ScopeVersion": "String",
    "SpanAttributes": _MAP,
    "Duration": "UInt64",
    "StatusCode": "LowCardinality(String)",
    "StatusMessage": "String",
    "Events.Timestamp": "Array(DateTime64(9))",
    "Events.Name": "Array(LowCardinality(String))",
    "Events.Attributes": f"Array({_MAP})",
    **dict.fromkeys(("Links.TraceId", "Links.SpanId", "Links.TraceState"), "Array(String)"),
    "Links.Attributes": f"Array({_MAP})",
    "DroppedAttributes": "UInt32",
    "IngestedAt": "DateTime64(9) DEFAULT now64(9)",
}

# ClickHouse syncs nothing unless told to. A merged part is synced too, as it replaces parts that were.
DEFINITION = f"""
    (
        Timestamp DateTime64(9) CODEC(Delta, ZSTD(3)),
        {", ".join(f"`{name}` {kind} CODEC(ZSTD(3))" for name, kind in _COLUMNS.items())}
    )
    ENGINE = MergeTree
    PARTITION BY toDate(Timestamp)
    ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))
    SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
        old_parts_lifetime = {OLD_PARTS_SECONDS}, ttl_only_drop_parts = 1
"""
CREATE_TABLE = f"CREATE TABLE IF NOT EXISTS {DATABASE}.{TABLE} {DEFINITION}"
