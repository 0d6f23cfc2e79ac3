# Prometheus alert rules for Holdfast. HoldfastDown expects the scrape job to be
# named holdfast. Test changes with: promtool test rules alerts_test.yaml
groups:
  - name: holdfast
    rules:
      - alert: HoldfastDown
        expr: up{job="holdfast"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The worker at {{ $labels.instance }} does not answer."

      - alert: HoldfastConnectorNeedsOperator
        expr: holdfast_connector_needs_operator == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has failed, and will not restart by itself. See holdfast status."

      - alert: HoldfastConnectorFailed
        expr: holdfast_connector_condition{condition="failed"} == 1 unless ignoring (condition) holdfast_connector_needs_operator == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has failed, and its restarts have not helped. See holdfast status."

      - alert: HoldfastConnectorStalled
        expr: holdfast_connector_condition{condition="stalled"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has work and makes no progress. See holdfast why."

      - alert: HoldfastConnectorHolding
        # Keep this well short of dlq.hold_for and give_up_after, after which the records may become dead letters.
        expr: holdfast_connector_condition{condition="holding"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Everything is rejected, so {{ $labels.connector }} holds its records back from the DLQ. See holdfast why."

      - alert: HoldfastConnectorNotReady
        expr: sum without (condition) (holdfast_connector_condition{condition=~"starting|joining"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} cannot open its sink or join its group. See holdfast status."

      - alert: HoldfastLagStale
        expr: >
          holdfast_connector_condition{condition=~"running|paused"} == 1
          unless ignoring (condition) holdfast_lag_age_seconds < 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The lag of {{ $labels.connector }} is old or unknown, as Kafka does not confirm it. See holdfast status."

      - alert: HoldfastBatchesClosingEarly
        expr: >
          sum without (reason) (rate(holdfast_batches_closed_total{reason="memory"}[15m]))
          > sum without (reason) (rate(holdfast_batches_closed_total[15m])) / 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most batches of {{ $labels.connector }} close early for memory. See holdfast why."

      - alert: HoldfastSpoolFailing
        expr: increase(holdfast_spool_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The spool is full or failing, so {{ $labels.connector }} makes smaller batches. See holdfast status."

      - alert: HoldfastSpoolDamaged
        expr: increase(holdfast_spool_damaged_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The spool damaged records of {{ $labels.connector }}, which fetched them again. Check its disk."

      - alert: HoldfastLogGone
        # With offset_out_of_range: fail, the count can be 1 from the first scrape on.
        expr: >
          increase(holdfast_log_gone_total[1h]) > 0
          or (holdfast_log_gone_total > 0 unless last_over_time(holdfast_log_gone_total[1d] offset 1h))
        labels: {severity: critical}
        annotations:
          summary: "Kafka no longer had the records that {{ $labels.connector }} was to read next."

      - alert: HoldfastLagGrowing
        # The floor keeps a buffer that is filling, and so holds the commit, from counting.
        expr: >
          min_over_time(holdfast_lag_records[15m]) > 10000
          and deriv(holdfast_lag_records[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} is falling further behind. See where its time goes, by stage."

      - alert: HoldfastDeadLetters
        expr: >
          increase(holdfast_records_total{outcome="dead_lettered"}[15m]) > 0
          or (holdfast_records_total{outcome="dead_lettered"} > 0
          unless last_over_time(holdfast_records_total{outcome="dead_lettered"}[1d] offset 15m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} has sent records to its DLQ. See holdfast dlq list."

      - alert: HoldfastCommitsFailing
        expr: rate(holdfast_commit_failures_total[5m]) > rate(holdfast_commits_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Most of the commits of {{ $labels.connector }} fail."

      - alert: HoldfastPluginCrashing
        expr: increase(holdfast_plugin_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The plugin of {{ $labels.connector }} keeps crashing. See holdfast status."
