rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a worker that is down for long
    interval: 1m
    input_series:
      - {series: 'up{job="holdfast", instance="a"}', values: 1 0x10}
      - {series: 'up{job="other", instance="b"}', values: 0x11}
    alert_rule_test:
      - {eval_time: 3m, alertname: HoldfastDown, exp_alerts: []}
      - eval_time: 8m
        alertname: HoldfastDown
        exp_alerts:
          - exp_labels: {severity: critical, job: holdfast, instance: a}
            exp_annotations: {summary: "The worker at a does not answer."}

  - name: each trouble raises its own alert alone, and an operator's stop raises none
    interval: 1m
    input_series:
      - {series: 'holdfast_connector_condition{connector="broken", condition="failed"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="waiting", condition="failed"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="stuck", condition="stalled"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="rejected", condition="holding"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="outside", condition="joining"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="halted", condition="stopped"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="fine", condition="running"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="blind", condition="running"}', values: 1x20}
      - {series: 'holdfast_connector_condition{connector="behind", condition="running"}', values: 1x20}
      - {series: 'holdfast_connector_needs_operator{connector="broken"}', values: 0x20}
      - {series: 'holdfast_connector_needs_operator{connector="waiting"}', values: 1x20}
      - {series: 'holdfast_lag_age_seconds{connector="fine"}', values: 1x20}
      - {series: 'holdfast_lag_age_seconds{connector="behind"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 3m, alertname: HoldfastConnectorStalled, exp_alerts: []}
      - {eval_time: 3m, alertname: HoldfastConnectorFailed, exp_alerts: []}
      - eval_time: 3m
        alertname: HoldfastConnectorNeedsOperator
        exp_alerts:
          - exp_labels: {severity: critical, connector: waiting}
            exp_annotations: {summary: "waiting has failed, and will not restart by itself. See holdfast status."}
      - eval_time: 15m
        alertname: HoldfastConnectorFailed
        exp_alerts:
          - exp_labels: {severity: critical, connector: broken, condition: failed}
            exp_annotations: {summary: "broken has failed, and its restarts have not helped. See holdfast status."}
      - eval_time: 15m
        alertname: HoldfastConnectorStalled
        exp_alerts:
          - exp_labels: {severity: critical, connector: stuck, condition: stalled}
            exp_annotations: {summary: "stuck has work and makes no progress. See holdfast why."}
      - eval_time: 3m
        alertname: HoldfastConnectorHolding
        exp_alerts:
          - exp_labels: {severity: critical, connector: rejected, condition: holding}
            exp_annotations: {summary: "Everything is rejected, so rejected holds its records back from the DLQ. See holdfast why."}
      - eval_time: 15m
        alertname: HoldfastConnectorNotReady
        exp_alerts:
          - exp_labels: {severity: critical, connector: outside}
            exp_annotations: {summary: "outside cannot open its sink or join its group. See holdfast status."}
      - eval_time: 15m
        alertname: HoldfastLagStale
        exp_alerts:
          - exp_labels: {severity: warning, connector: blind, condition: running}
            exp_annotations: {summary: "The lag of blind is old or unknown, as Kafka does not confirm it. See holdfast status."}
          - exp_labels: {severity: warning, connector: behind, condition: running}
            exp_annotations: {summary: "The lag of behind is old or unknown, as Kafka does not confirm it. See holdfast status."}

  - name: batches that mostly close for memory
    interval: 1m
    input_series:
      - {series: 'holdfast_batches_closed_total{connector="tight", reason="memory"}', values: 0+9x30}
      - {series: 'holdfast_batches_closed_total{connector="tight", reason="max_wait"}', values: 0+1x30}
      - {series: 'holdfast_batches_closed_total{connector="roomy", reason="memory"}', values: 0+1x30}
      - {series: 'holdfast_batches_closed_total{connector="roomy", reason="max_wait"}', values: 0+9x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: HoldfastBatchesClosingEarly
        exp_alerts:
          - exp_labels: {severity: warning, connector: tight}
            exp_annotations: {summary: "Most batches of tight close early for memory. See holdfast why."}

  - name: a log that was gone before the first scrape
    interval: 1m
    input_series:
      - {series: 'holdfast_log_gone_total{connector="late"}', values: 1x90}
      - {series: 'holdfast_log_gone_total{connector="fine"}', values: 0x90}
    alert_rule_test:
      - eval_time: 5m
        alertname: HoldfastLogGone
        exp_alerts:
          - exp_labels: {severity: critical, connector: late}
            exp_annotations: {summary: "Kafka no longer had the records that late was to read next."}
      - {eval_time: 80m, alertname: HoldfastLogGone, exp_alerts: []}

  - name: a log that goes later
    interval: 1m
    input_series:
      - {series: 'holdfast_log_gone_total{connector="slow"}', values: 0x70 1x20}
    alert_rule_test:
      - {eval_time: 65m, alertname: HoldfastLogGone, exp_alerts: []}
      - eval_time: 80m
        alertname: HoldfastLogGone
        exp_alerts:
          - exp_labels: {severity: critical, connector: slow}
            exp_annotations: {summary: "Kafka no longer had the records that slow was to read next."}

  - name: lag that grows, and not lag that shrinks or is small
    interval: 1m
    input_series:
      - {series: 'holdfast_lag_records{connector="losing"}', values: 20000+1000x40}
      - {series: 'holdfast_lag_records{connector="gaining"}', values: 900000-1000x40}
      - {series: 'holdfast_lag_records{connector="filling"}', values: 0+10x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: HoldfastLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, connector: losing}
            exp_annotations: {summary: "losing is falling further behind. See where its time goes, by stage."}

  - name: new dead letters, and not old ones
    interval: 1m
    input_series:
      - {series: 'holdfast_records_total{connector="orders",outcome="dead_lettered"}', values: 5x30 6x30}
      - {series: 'holdfast_records_total{connector="orders",outcome="delivered"}', values: 0+60x60}
    alert_rule_test:
      - {eval_time: 25m, alertname: HoldfastDeadLetters, exp_alerts: []}
      - eval_time: 35m
        alertname: HoldfastDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, connector: orders, outcome: dead_lettered}
            exp_annotations: {summary: "orders has sent records to its DLQ. See holdfast dlq list."}
      - {eval_time: 55m, alertname: HoldfastDeadLetters, exp_alerts: []}

  - name: commits that mostly fail
    interval: 1m
    input_series:
      - {series: 'holdfast_commit_failures_total{connector="refused"}', values: 0+60x20}
      - {series: 'holdfast_commits_total{connector="refused"}', values: 7x20}
      - {series: 'holdfast_commit_failures_total{connector="busy"}', values: 0+1x20}
      - {series: 'holdfast_commits_total{connector="busy"}', values: 0+60x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: HoldfastCommitsFailing
        exp_alerts:
          - exp_labels: {severity: warning, connector: refused}
            exp_annotations: {summary: "Most of the commits of refused fail."}

  - name: a plugin that crashes again and again
    interval: 1m
    input_series:
      - {series: 'holdfast_plugin_restarts_total{connector="flaky", process="0"}', values: 0+1x20}
      - {series: 'holdfast_plugin_restarts_total{connector="once", process="0"}', values: 0x10 1x10}
    alert_rule_test:
      - eval_time: 15m
        alertname: HoldfastPluginCrashing
        exp_alerts:
          - exp_labels: {severity: warning, connector: flaky, process: "0"}
            exp_annotations: {summary: "The plugin of flaky keeps crashing. See holdfast status."}

  - name: a spool that keeps failing, and one that damages records
    interval: 1m
    input_series:
      - {series: 'holdfast_spool_failures_total{connector="full"}', values: 0+2x20}
      - {series: 'holdfast_spool_failures_total{connector="once"}', values: 0x12 3x8}
      - {series: 'holdfast_spool_damaged_total{connector="full"}', values: 0x20}
      - {series: 'holdfast_spool_damaged_total{connector="once"}', values: 0x10 1x10}
    alert_rule_test:
      - eval_time: 15m
        alertname: HoldfastSpoolFailing
        exp_alerts:
          - exp_labels: {severity: warning, connector: full}
            exp_annotations: {summary: "The spool is full or failing, so full makes smaller batches. See holdfast status."}
      - eval_time: 15m
        alertname: HoldfastSpoolDamaged
        exp_alerts:
          - exp_labels: {severity: warning, connector: once}
            exp_annotations: {summary: "The spool damaged records of once, which fetched them again. Check its disk."}

  - name: a group's lag counts once, whether its workers share it or each reports it whole
    interval: 1m
    input_series:
      - {series: 'holdfast_lag_records{connector="shared", instance="a"}', values: 6000+10x40}
      - {series: 'holdfast_lag_records{connector="shared", instance="b"}', values: 6000+10x40}
      - {series: 'holdfast_lag_records{connector="whole", instance="a"}', values: 6000+10x40}
      - {series: 'holdfast_lag_records{connector="whole", instance="b"}', values: 6000+10x40}
      - {series: 'holdfast_lag_of_group{connector="whole", instance="a"}', values: 1x40}
      - {series: 'holdfast_lag_of_group{connector="whole", instance="b"}', values: 1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: HoldfastLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, connector: shared}
            exp_annotations: {summary: "shared is falling further behind. See where its time goes, by stage."}

  - name: a connector that is paused everywhere raises only a reminder, even if it is stuck
    interval: 1m
    input_series:
      - {series: 'holdfast_connector_state{connector="all", instance="a", state="paused"}', values: 1x1500}
      - {series: 'holdfast_connector_state{connector="all", instance="b", state="paused"}', values: 1x1500}
      - {series: 'holdfast_connector_condition{connector="all", instance="a", condition="stalled"}', values: 1x1500}
      - {series: 'holdfast_connector_condition{connector="all", instance="b", condition="holding"}', values: 1x1500}
      - {series: 'holdfast_lag_records{connector="all", instance="a"}', values: 20000+10x1500}
      - {series: 'holdfast_connector_state{connector="half", instance="a", state="paused"}', values: 1x1500}
      - {series: 'holdfast_connector_state{connector="half", instance="b", state="paused"}', values: 0x1500}
      - {series: 'holdfast_lag_records{connector="half", instance="a"}', values: 20000+10x1500}
    alert_rule_test:
      - {eval_time: 35m, alertname: HoldfastConnectorStalled, exp_alerts: []}
      - {eval_time: 35m, alertname: HoldfastConnectorHolding, exp_alerts: []}
      - {eval_time: 35m, alertname: HoldfastConnectorLeftPaused, exp_alerts: []}
      - eval_time: 35m
        alertname: HoldfastLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, connector: half}
            exp_annotations: {summary: "half is falling further behind. See where its time goes, by stage."}
      - eval_time: 1d5m
        alertname: HoldfastConnectorLeftPaused
        exp_alerts:
          - exp_labels: {severity: info, connector: all}
            exp_annotations: {summary: "all has been paused or stopped for a day, and Kafka may delete records that wait for it."}

  - name: a fleet's troubles fire once, and a worker that is cut off is not believed
    interval: 1m
    input_series:
      - {series: 'holdfast_fleet_reachable{instance="a"}', values: 1x40}
      - {series: 'holdfast_fleet_reachable{instance="b"}', values: 1x40}
      - {series: 'holdfast_fleet_reachable{instance="c"}', values: 0x40}
      - {series: 'holdfast_fleet_workers{instance="a", state="silent"}', values: 1x40}
      - {series: 'holdfast_fleet_workers{instance="b", state="silent"}', values: 1x40}
      - {series: 'holdfast_fleet_workers{instance="c", state="silent"}', values: 2x40}
      - {series: 'holdfast_fleet_differing_connectors{instance="a"}', values: 3x40}
      - {series: 'holdfast_fleet_differing_connectors{instance="b"}', values: 3x40}
      - {series: 'holdfast_config_problems{instance="a"}', values: 1x40}
      - {series: 'holdfast_config_problems{instance="b"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: HoldfastConfigsDiffer, exp_alerts: []}
      - eval_time: 10m
        alertname: HoldfastWorkerSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers that have stopped reporting to their fleet: 1. See holdfast status."}
      - eval_time: 10m
        alertname: HoldfastFleetUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, instance: c}
            exp_annotations: {summary: "The worker at c cannot use its fleet's topic, so pauses and commands miss it. See holdfast status."}
      - eval_time: 35m
        alertname: HoldfastConfigsDiffer
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Connectors whose config is not the same on every worker: 3. See holdfast status."}
      - eval_time: 10m
        alertname: HoldfastConfigProblems
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A config problem has left a connector as it was, or not started. See holdfast status."}
