package metrics

import "github.com/prometheus/client_golang/prometheus"

type kind string

const (
	gauge     kind = "gauge"
	counter   kind = "counter"
	histogram kind = "histogram"
)

type metric struct {
	name, help string
	kind       kind
	labels     []string
	desc       *prometheus.Desc
}

// catalogue lists every metric, in the order of docs/metrics.md.
var catalogue []*metric

func ofWorker(kind kind, name, help string, labels ...string) *metric {
	m := &metric{name: "holdfast_" + name, help: help, kind: kind, labels: labels}
	m.desc = prometheus.NewDesc(m.name, help, labels, nil)
	catalogue = append(catalogue, m)
	return m
}

func ofConnector(kind kind, name, help string, labels ...string) *metric {
	return ofWorker(kind, name, help, append([]string{"connector"}, labels...)...)
}

func ofPartition(name, help string, labels ...string) *metric {
	return ofConnector(gauge, "partition_"+name, help, append([]string{"topic", "partition"}, labels...)...)
}

var (
	buildInfo  = ofWorker(gauge, "build_info", "Always 1.", "version", "go_version")
	spoolUsed  = ofWorker(gauge, "spool_used_bytes", "What all connectors have taken of spool.limit; absent with no spool.")
	spoolLimit = ofWorker(gauge, "spool_limit_bytes", "The worker's spool.limit; absent with no spool.")

	configProblems = ofWorker(gauge, "config_problems", "Faults in the config files that left a connector as it was, or not started.")
	fleetWorkers   = ofWorker(gauge, "fleet_workers", "The fleet's workers as this one sees them, itself included; absent with no fleet.", "state")
	fleetReachable = ofWorker(gauge, "fleet_reachable", "1 if this worker can use the fleet's topic; absent with no fleet.")
	fleetDiffering = ofWorker(gauge, "fleet_differing_connectors", "Connectors whose config is not the same on every worker; absent with no fleet.")

	connectorInfo = ofConnector(gauge, "connector_info", "Always 1.", "group", "plugin", "plugin_version")
	condition     = ofConnector(gauge, "connector_condition", "1 for the word that holdfast status shows, and 0 for the others.", "condition")
	state         = ofConnector(gauge, "connector_state", "1 for the connector's state, in which joining, holding and stalled count as running or paused.", "state")
	ready         = ofConnector(gauge, "connector_ready", "1 if the connector is in its group, and neither holding, stalled nor failed.")
	stalled       = ofConnector(gauge, "connector_stalled", "1 if the connector has had work and made no progress for stall_after.")

	failedFor     = ofConnector(gauge, "connector_failed_seconds", "The time since the first of its failures in a row; absent unless it has failed.")
	nextAttempt   = ofConnector(gauge, "connector_next_attempt_seconds", "The time until it restarts by itself; absent unless it waits for that.")
	needsOperator = ofConnector(gauge, "connector_needs_operator", "1 if it has failed and will not restart by itself.")
	restarts      = ofConnector(counter, "connector_restarts_total", "Times that it restarted by itself after a failure.")
	outageAge     = ofConnector(gauge, "outage_seconds", "The time for which records have been held because everything is rejected; 0 with no hold.", "source")
	outages       = ofConnector(counter, "outages_total", "Holds that lasted a second or more.")

	recordsRead   = ofConnector(counter, "records_read_total", "Records taken from Kafka.")
	records       = ofConnector(counter, "records_total", "Records that this worker is done with, by outcome.", "outcome")
	unsettled     = ofConnector(gauge, "unsettled_records", "Records read that have no outcome yet.")
	lag           = ofConnector(gauge, "lag_records", "The lag of the partitions that this worker owns or, if it is not reading, of the whole group; absent while unknown.")
	lagOfGroup    = ofConnector(gauge, "lag_of_group", "1 if the lag is the whole group's, and so must not be added to other workers'.")
	lagAge        = ofConnector(gauge, "lag_age_seconds", "The age of the oldest log end that the lag rests on; absent while the lag is unknown.")
	oldest        = ofConnector(gauge, "oldest_unsettled_seconds", "The time since the oldest unsettled record was fetched; 0 with none.")
	buffered      = ofConnector(gauge, "buffered_bytes", "Memory held by records that are buffered, in flight or waiting for a retry.")
	memoryLimit   = ofConnector(gauge, "memory_limit_bytes", "The connector's share of memory_limit.")
	spooled       = ofConnector(gauge, "spooled_bytes", "The size of its records that lie in the spool.")
	inFlight      = ofConnector(gauge, "in_flight_batches", "Batches being written.")
	inFlightLimit = ofConnector(gauge, "in_flight_limit", "The most batches that may be written at once; absent while it does not run.")
	limitReason   = ofConnector(gauge, "in_flight_limit_reason", "1 for why the limit is that, and 0 for the other reasons.", "reason")
	quota         = ofConnector(gauge, "quota_writes_per_second", "The rate to which adaptive concurrency spaces writes out; 0 unless it has found a quota.")
	rateLimited   = ofConnector(gauge, "rate_limited", "1 while a write waits for delivery.rate_limit.")

	batchesClosed = ofConnector(counter, "batches_closed_total", "Batches, or under merge groups, by why they took no more records.", "reason")
	batchRecords  = ofConnector(histogram, "batch_records", "Records in a batch.")
	batchBytes    = ofConnector(histogram, "batch_bytes", "The size of a batch.")
	writeTime     = ofConnector(histogram, "write_seconds", "The time that one attempt at a batch took, whatever its answer.")
	residence     = ofConnector(histogram, "residence_seconds", "A record's time from fetch to settlement, retries and dead-lettering included.")
	stageTime     = ofConnector(counter, "stage_seconds_total", "Time spent in each stage, summed over records.", "stage")

	idsForgotten   = ofConnector(counter, "dedupe_ids_forgotten_total", "Ids that dedupe forgot within their window, for lack of memory. A repeat of one is delivered.")
	retries        = ofConnector(counter, "retries_total", "Writes that were scheduled again.")
	splits         = ofConnector(counter, "splits_total", "Batches halved to isolate the records at fault.")
	dlqFailures    = ofConnector(counter, "dlq_failures_total", "Writes to the DLQ that failed; they are retried.")
	commits        = ofConnector(counter, "commits_total", "Offset commits that Kafka accepted.")
	commitFailures = ofConnector(counter, "commit_failures_total", "Offset commits that failed.")
	throttled      = ofConnector(counter, "fetch_throttled_seconds_total", "Time for which a broker's quota has paused fetching from it.")
	spoolFailures  = ofConnector(counter, "spool_failures_total", "Writes that the spool did not take, as it was full or failing; they are retried.")
	spoolDamaged   = ofConnector(counter, "spool_damaged_total", "Times that the spool did not give back what was written; the connector restarts and fetches again.")
	logGone        = ofConnector(counter, "log_gone_total", "Times that a partition's next offset was no longer in its log.")

	pluginUp       = ofConnector(gauge, "plugin_up", "1 if this process of the plugin is running and open.", "process")
	pluginBacklog  = ofConnector(gauge, "plugin_backlog_records", "Records given to this process that it has not answered for.", "process")
	pluginRestarts = ofConnector(counter, "plugin_restarts_total", "Times that this process was started again, since the connector last started.", "process")

	committedOffset  = ofPartition("committed_offset", "The offset that Kafka has; absent before the first commit.")
	heldOffset       = ofPartition("held_offset", "The oldest unsettled record or, with none, the next offset to be read.")
	endOffset        = ofPartition("end_offset", "The log's end; absent until it is known.")
	partitionLag     = ofPartition("lag_records", "The end offset less the committed one; absent until the end is known.")
	partitionOldest  = ofPartition("oldest_unsettled_seconds", "The time since the held record was fetched; 0 with none.")
	partitionStalled = ofPartition("stalled", "1 if the held record has made no progress for stall_after, and is not in a queue that moves.")
)
