# Prometheus alert rules. docs/operations.md says what to do about each.
# They take each pipeline to be one scrape job whose name begins with "braid".
groups:
  - name: braid
    rules:
      - alert: BraidNoLeader
        expr: max by (job) (up{job=~"braid.*"}) unless on (job) (braid_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} leads, so no change is delivered. Run braid status."

      - alert: BraidNodeDown
        expr: up{job=~"braid.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} does not answer."

      - alert: BraidSourceLost
        expr: max by (job, source) (braid_source_connected) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot read source {{ $labels.source }}."

      - alert: BraidLagging
        expr: max by (job, source) (braid_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanizeDuration }} behind source {{ $labels.source }}."

      - alert: BraidCheckpointStale
        expr: min by (job) (braid_checkpoint_age_seconds) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has committed nothing for {{ $value | humanizeDuration }}."

      - alert: BraidBinlogExpiring
        expr: min by (job, source) (braid_binlog_headroom_seconds) < 6 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} may purge the binlog that {{ $labels.job }} needs in {{ $value | humanizeDuration }}."

      # A node that has just started reports 0 until it has read the state, so
      # these two compare with an hour ago instead of using increase().
      - alert: BraidGap
        expr: max by (job) (braid_gaps_total) > max by (job) (max_over_time(braid_gaps_total[1d] offset 1h))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} met a gap in the last hour. Run braid status."

      - alert: BraidRowsRejected
        expr: max by (job) (braid_rejects_total) > max by (job) (max_over_time(braid_rejects_total[1d] offset 1h))
        labels: {severity: warning}
        annotations:
          summary: "The sink of {{ $labels.job }} refused rows in the last hour. Run braid status."

      - alert: BraidRestarting
        expr: max by (job) (changes(braid_epoch[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps starting new epochs. Its log says why each one ended."
