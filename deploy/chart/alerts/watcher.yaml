# Prometheus rules; docs/reference/metrics.md says what to do for each.
# The chart narrows each selector of any job to its own release.
groups:
  - name: runwake-watcher
    rules:
      - alert: RunwakeWatcherDown
        expr: absent(runwake_watcher_leader{job=~".+"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No watcher is being scraped.}

      - alert: RunwakeWatcherNotPublishing
        # The leader commits a pulse every few seconds, even in an idle cluster.
        expr: sum by (namespace, job) (increase(runwake_watcher_transactions_total{job=~".+"}[3m])) == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: No watcher replica is committing to Kafka.}

      - alert: RunwakeWatcherBlind
        expr: >-
          sum by (namespace, job, status) (
            runwake_watcher_watches{job=~".+",status=~"forbidden|unreachable"}
            and on (job, instance) runwake_watcher_leader{job=~".+"} == 1
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} watches are {{ $labels.status }}."}

      - alert: RunwakeGap
        # A counter that is first scraped at 1 shows no increase.
        expr: >-
          count by (namespace, job, reason) (
            increase(runwake_watcher_gaps_total{job=~".+"}[15m]) > 0
            or runwake_watcher_gaps_total{job=~".+"} > 0
            unless runwake_watcher_gaps_total{job=~".+"} offset 15m
          )
        labels: {severity: info}
        annotations: {summary: "The watcher could not see for a while ({{ $labels.reason }})."}

      - alert: RunwakeUnreadableObjects
        expr: >-
          count by (namespace, job, resource) (
            increase(runwake_watcher_unreadable_objects_total{job=~".+"}[15m]) > 0
            or runwake_watcher_unreadable_objects_total{job=~".+"} > 0
            unless runwake_watcher_unreadable_objects_total{job=~".+"} offset 15m
          )
        labels: {severity: warning}
        annotations: {summary: "The watcher does not understand some {{ $labels.resource }}."}

      - alert: RunwakeBugs
        expr: >-
          count by (namespace, job, part) (
            increase(runwake_bugs_total{job=~".+"}[15m]) > 0
            or runwake_bugs_total{job=~".+"} > 0
            unless runwake_bugs_total{job=~".+"} offset 15m
          )
        labels: {severity: warning}
        annotations: {summary: "runwake met an unexpected error ({{ $labels.part }})."}
