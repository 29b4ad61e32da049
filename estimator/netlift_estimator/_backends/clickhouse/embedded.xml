<clickhouse>
    <!-- Partitions are days: they must not move with the host's time zone. -->
    <timezone>UTC</timezone>
    <send_crash_reports>
        <enabled>false</enabled>
        <send_logical_errors>false</send_logical_errors>
    </send_crash_reports>
    <!-- The default suits a machine that runs nothing else. -->
    <mark_cache_size>67108864</mark_cache_size>
    <merge_tree>
        <!-- Every commit is a part. Merged five at a time, the default, a row is soon rewritten many times. -->
        <merge_selector_base>20</merge_selector_base>
        <!-- However many parts are broken, they are set aside and the rest opens. -->
        <max_suspicious_broken_parts>1000000000</max_suspicious_broken_parts>
        <max_suspicious_broken_parts_bytes>1000000000000000</max_suspicious_broken_parts_bytes>
    </merge_tree>
</clickhouse>
