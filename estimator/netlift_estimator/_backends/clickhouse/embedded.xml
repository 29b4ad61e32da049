<clickhouse>
    <!-- Partitions are days: they must not move with the host's time zone. -->
    <timezone>UTC</timezone>
    <send_crash_reports>
        <enabled>false</enabled>
        <send_logical_errors>false</send_logical_errors>
    </send_crash_reports>
    <!-- The default suits a machine that runs nothing else. -->
    <mark_cache_size>67108864</mark_cache_size>
</clickhouse>
