# Prometheus rules; docs/reference/metrics.md says what to do for each.
# The chart narrows each selector of any job to its own release.
groups:
  - name: runwake-processor
    rules:
      - alert: RunwakeProcessorDown
        expr: absent(runwake_processor_events_total{job=~".+"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No processor is being scraped.}

      - alert: RunwakeProcessorStalled
        # Each watcher sends a pulse every few seconds, even from an idle cluster.
        expr: sum by (namespace, job) (increase(runwake_processor_events_total{job=~".+"}[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No event is reaching the database.}

      - alert: RunwakeWatcherSilent
        expr: max by (namespace, job) (runwake_findings{job=~".+",kind="stale_cluster"}) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "The record of {{ $value }} clusters is stale."}

      - alert: RunwakeLag
        expr: sum by (namespace, job) (runwake_processor_lag{job=~".+"}) > 10000
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The processor is {{ $value }} offsets behind the log."}

      - alert: RunwakeFeedDelayed
        expr: max by (namespace, job) (runwake_processor_unsent_seconds{job=~".+"}) > 60
        for: 3m
        labels: {severity: warning}
        annotations: {summary: Changes are not reaching the change feed.}

      - alert: RunwakeUnreadableRecords
        # A counter that is first scraped at 1 shows no increase.
        expr: >-
          count by (namespace, job) (
            increase(runwake_processor_unreadable_records_total{job=~".+"}[15m]) > 0
            or runwake_processor_unreadable_records_total{job=~".+"} > 0
            unless runwake_processor_unreadable_records_total{job=~".+"} offset 15m
          )
        labels: {severity: warning}
        annotations: {summary: The log holds records that are not runwake events.}

      - alert: RunwakeBugs
        # A counter that is first scraped at 1 shows no increase.
        expr: >-
          count by (namespace, job, part) (
            increase(runwake_bugs_total{job=~".+"}[15m]) > 0
            or runwake_bugs_total{job=~".+"} > 0
            unless runwake_bugs_total{job=~".+"} offset 15m
          )
        labels: {severity: warning}
        annotations: {summary: "runwake met an unexpected error ({{ $labels.part }})."}

      - alert: RunwakeFindings
        expr: >-
          max by (namespace, job, kind, run_cluster, run_namespace) (
            runwake_active_findings{job=~".+",kind!="stale_cluster"}
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            There are {{ $value }} findings of the kind {{ $labels.kind }} in
            {{ $labels.run_cluster }}/{{ $labels.run_namespace }}.
