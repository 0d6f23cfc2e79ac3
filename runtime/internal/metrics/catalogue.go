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
	buildInfo = ofWorker(gauge, "build_info", "Always 1.", "version", "go_version")

	connectorInfo = ofConnector(gauge, "connector_info", "Always 1.", "group", "plugin", "plugin_version")
	state         = ofConnector(gauge, "connector_state", "1 for the connector's state, and 0 for the others.", "state")
	ready         = ofConnector(gauge, "connector_ready", "1 if the connector is in its group, and neither stalled nor failed.")
	stalled       = ofConnector(gauge, "connector_stalled", "1 if the connector has had work and made no progress for stall_after.")

	recordsRead = ofConnector(counter, "records_read_total", "Records taken from Kafka.")
	records     = ofConnector(counter, "records_total", "Records that this worker is done with, by outcome.", "outcome")
	unsettled   = ofConnector(gauge, "unsettled_records", "Records read that have no outcome yet.")
	lag         = ofConnector(gauge, "lag_records", "The sum of the lags of the partitions that this worker owns.")
	oldest      = ofConnector(gauge, "oldest_unsettled_seconds", "The time since the oldest unsettled record was fetched; 0 with none.")
	buffered    = ofConnector(gauge, "buffered_bytes", "Memory held by records that are buffered, in flight or waiting for a retry.")
	memoryLimit = ofConnector(gauge, "memory_limit_bytes", "The connector's share of memory_limit.")
	inFlight    = ofConnector(gauge, "in_flight_batches", "Batches being written.")

	batchRecords = ofConnector(histogram, "batch_records", "Records in a batch.")
	batchBytes   = ofConnector(histogram, "batch_bytes", "The size of a batch.")
	writeTime    = ofConnector(histogram, "write_seconds", "The time that one attempt at a batch took, whatever its answer.")
	residence    = ofConnector(histogram, "residence_seconds", "A record's time from fetch to settlement, retries and dead-lettering included.")
	stageTime    = ofConnector(counter, "stage_seconds_total", "Time spent in each stage, summed over records.", "stage")

	retries        = ofConnector(counter, "retries_total", "Writes that were scheduled again.")
	splits         = ofConnector(counter, "splits_total", "Batches halved to isolate the records at fault.")
	dlqFailures    = ofConnector(counter, "dlq_failures_total", "Writes to the DLQ that failed; they are retried.")
	commits        = ofConnector(counter, "commits_total", "Offset commits that Kafka accepted.")
	commitFailures = ofConnector(counter, "commit_failures_total", "Offset commits that failed.")
	logGone        = ofConnector(counter, "log_gone_total", "Times that a partition's next offset was no longer in its log.")

	pluginUp       = ofConnector(gauge, "plugin_up", "1 if this process of the plugin is running and open.", "process")
	pluginBacklog  = ofConnector(gauge, "plugin_backlog_records", "Records given to this process that it has not answered for.", "process")
	pluginRestarts = ofConnector(counter, "plugin_restarts_total", "Times that this process was started again, since the connector last started.", "process")

	committedOffset  = ofPartition("committed_offset", "The offset that Kafka has; absent before the first commit.")
	heldOffset       = ofPartition("held_offset", "The oldest unsettled record or, with none, the next offset to be read.")
	endOffset        = ofPartition("end_offset", "The log's end as of the last fetch; absent until it is known.")
	partitionLag     = ofPartition("lag_records", "The end offset less the committed one; absent until the end is known.")
	partitionOldest  = ofPartition("oldest_unsettled_seconds", "The time since the held record was fetched; 0 with none.")
	partitionStalled = ofPartition("stalled", "1 if the held record has made no progress for stall_after.")
)
