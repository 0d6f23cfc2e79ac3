# Prometheus alert rules for Holdfast. HoldfastDown expects the scrape job to be
# named holdfast. Test changes with: promtool test rules alerts_test.yaml
#
# A connector's trouble on a worker is an alert with that worker's instance, so
# group by alertname and connector in Alertmanager. Alerts on what the workers
# of a job share, such as the lag and the config, fire once.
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
        # Whoever has paused it knows that what it had read is stuck.
        expr: >
          holdfast_connector_condition{condition="stalled"} == 1
          unless ignoring (condition, state) holdfast_connector_state{state="paused"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has work and makes no progress. See holdfast why."

      - alert: HoldfastConnectorHolding
        # Keep this well short of dlq.hold_for and give_up_after, after which the records may become dead letters.
        expr: >
          holdfast_connector_condition{condition="holding"} == 1
          unless ignoring (condition, state) holdfast_connector_state{state="paused"} == 1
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

      - record: connector:holdfast_lag_records:sum
        # A worker that is not reading reports the whole group's lag, which must not be added to the others'.
        expr: >
          max by (job, connector) (holdfast_lag_records and holdfast_lag_of_group == 1)
          or sum by (job, connector) (holdfast_lag_records)

      - record: connector:holdfast_connector_state:idle
        # 1 if it is paused or stopped on every worker.
        expr: min by (job, connector) (sum without (state) (holdfast_connector_state{state=~"paused|stopped"}))

      - alert: HoldfastLagGrowing
        # The floor keeps a buffer that is filling, and so holds the commit, from counting.
        expr: >
          min_over_time(connector:holdfast_lag_records:sum[15m]) > 10000
          and deriv(connector:holdfast_lag_records:sum[15m]) > 0
          unless connector:holdfast_connector_state:idle == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} is falling further behind. See where its time goes, by stage."

      - alert: HoldfastConnectorLeftPaused
        # Keep this well short of the topics' retention.
        expr: connector:holdfast_connector_state:idle == 1 and connector:holdfast_lag_records:sum > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.connector }} has been paused or stopped for a day, and Kafka may delete records that wait for it."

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

      - alert: HoldfastWorkerSilent
        # To a worker that cannot reach the topic, all others seem silent.
        expr: max by (job) (holdfast_fleet_workers{state="silent"} and ignoring (state) holdfast_fleet_reachable == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Workers that have stopped reporting to their fleet: {{ $value }}. See holdfast status."

      - alert: HoldfastFleetUnreachable
        expr: holdfast_fleet_reachable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The worker at {{ $labels.instance }} cannot use its fleet's topic, so pauses and commands miss it. See holdfast status."

      - alert: HoldfastConfigsDiffer
        # Keep this longer than a rollout takes.
        expr: max by (job) (holdfast_fleet_differing_connectors and holdfast_fleet_reachable == 1) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Connectors whose config is not the same on every worker: {{ $value }}. See holdfast status."

      - alert: HoldfastConfigProblems
        expr: max by (job) (holdfast_config_problems) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A config problem has left a connector as it was, or not started. See holdfast status."
