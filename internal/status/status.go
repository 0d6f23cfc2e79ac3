// Package status is what a worker reports of itself. The metrics, the admin
// API, the status page and the command line all read these types, and their
// JSON is part of the API.
package status

import "time"

// Worker is one worker's whole status.
type Worker struct {
	ID      string    `json:"id"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Now is the worker's clock. Ages are measured against it, not against the reader's.
	Now        time.Time   `json:"now"`
	Connectors []Connector `json:"connectors"`
	// Spool is absent if the worker has none.
	Spool *Spool `json:"spool,omitempty"`
	// Problems are the faults in its config files that did not stop the rest from being applied.
	Problems []Problem `json:"problems,omitempty"`
	// Fleet is absent if the worker is in none. With it, Connectors speak for all its workers.
	Fleet *Fleet `json:"fleet,omitempty"`
}

// Problem is a config.Error, which it converts to and from.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Spool is the local disk that a worker's connectors share.
type Spool struct {
	// UsedBytes counts whole blocks, so it is a little more than the connectors' SpooledBytes.
	UsedBytes  int64 `json:"used_bytes"`
	LimitBytes int64 `json:"limit_bytes"`
}

// State is where a connector is in its life.
type State string

// The states.
const (
	Starting State = "starting"
	Running  State = "running"
	Paused   State = "paused"
	Stopping State = "stopping"
	Stopped  State = "stopped"
	Failed   State = "failed"
)

// Connector is one connector on one worker.
type Connector struct {
	Name  string `json:"name"`
	Group string `json:"group"`
	// Topics and TopicsRegex are as the config has them.
	Topics        []string `json:"topics,omitempty"`
	TopicsRegex   string   `json:"topics_regex,omitempty"`
	Plugin        string   `json:"plugin"`
	PluginVersion string   `json:"plugin_version,omitempty"`
	DLQTopic      string   `json:"dlq_topic,omitempty"`
	State         State    `json:"state"`
	// Condition is the word to show. State remains for programs that read it.
	Condition Condition `json:"condition"`
	// Error is why the connector failed.
	Error string `json:"error,omitempty"`
	// Failure is set from a failure until records move again.
	Failure *Failure `json:"failure,omitempty"`
	// Outages are the reasons that rejected records are being held.
	Outages []Outage `json:"outages,omitempty"`
	// Troubles are lasting conditions that are being retried.
	Troubles []string `json:"troubles,omitempty"`
	// Notices are sentences on what slows a connector that otherwise works.
	Notices []string `json:"notices,omitempty"`
	// Joined says that the connector is in its group, and has found its topics.
	Joined bool `json:"joined"`
	// Ready says that it has joined, and is neither holding, stalled nor failed.
	Ready bool `json:"ready"`
	// Stalled says that a partition has work and has made no progress for long.
	Stalled bool `json:"stalled"`
	// Rate is the recent number of records settled per second.
	Rate float64 `json:"rate"`
	// Lag is the sum over the partitions that this worker owns, unless LagOfGroup is set.
	Lag int64 `json:"lag"`
	// LagOfGroup says that Lag is the whole group's, as this worker is not reading.
	LagOfGroup bool `json:"lag_of_group"`
	// LagAgeSeconds is the age of the oldest log end that Lag rests on. It is nil if the lag is not known.
	LagAgeSeconds *float64 `json:"lag_age_seconds"`
	// LagStale says that the lag is not known, or too old to be shown without its age.
	LagStale bool `json:"lag_stale"`
	// OldestUnsettledSeconds is how long ago that record was fetched.
	OldestUnsettledSeconds float64 `json:"oldest_unsettled_seconds"`
	BufferedBytes          int64   `json:"buffered_bytes"`
	MemoryLimitBytes       int64   `json:"memory_limit_bytes"`
	InFlightBatches        int     `json:"in_flight_batches"`
	// Pace is absent while it does not run, and from the sum of a fleet.
	Pace *Pace `json:"pace,omitempty"`
	// SpooledBytes lie on disk, and are not part of BufferedBytes.
	SpooledBytes int64 `json:"spooled_bytes"`

	Totals     Totals      `json:"totals"`
	Partitions []Partition `json:"partitions"`
	Instances  []Instance  `json:"instances"`
	// HeldAtFailure are the records that held their partitions when the connector failed.
	HeldAtFailure []PartitionHold `json:"held_at_failure,omitempty"`
	// RecentDeadLetters are the last few, newest first, without their data.
	RecentDeadLetters []DeadLetter `json:"recent_dead_letters,omitempty"`
	// PluginMetrics are what its plugin's processes publish.
	PluginMetrics []PluginMetric `json:"-"`

	// GroupPartitions counts the partitions of its topics, whoever owns them. It is 0 if that is not known.
	GroupPartitions int `json:"group_partitions,omitempty"`
	// Tasks are, in a fleet, the connector on each worker. The fields above then sum up those that are not silent.
	Tasks []Task `json:"tasks,omitempty"`
	// Differences are sentences on how its config differs between the workers of a fleet.
	Differences []string `json:"differences,omitempty"`
}

// Failure says when a connector failed, and what happens next.
type Failure struct {
	// Since is the first of the failures in a row.
	Since time.Time `json:"since"`
	// Attempts counts the restarts since then.
	Attempts int `json:"attempts"`
	// NextAttempt is zero while an attempt runs, and if the connector waits for a person.
	NextAttempt time.Time `json:"next_attempt,omitzero"`
	// Manual says that it waits for a person: restarts are off, or the cause needs a decision.
	Manual bool `json:"manual"`
}

// PartitionHold is a hold in a partition that this worker may no longer own.
type PartitionHold struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Hold      Hold   `json:"hold"`
	// Worker is set in a fleet.
	Worker string `json:"worker,omitempty"`
}

// Partition is one partition that this worker owns.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed is the offset that Kafka has, or -1.
	Committed int64 `json:"committed"`
	// Held is the committable offset: the oldest unsettled record, or Position.
	Held int64 `json:"held"`
	// Position is the next offset to be read.
	Position int64 `json:"position"`
	// End is the log's end, or -1 if it is not known yet.
	End int64 `json:"end"`
	// Lag is End less Committed.
	Lag int64 `json:"lag"`
	// LagAgeSeconds and LagStale are as the connector's.
	LagAgeSeconds *float64 `json:"lag_age_seconds"`
	LagStale      bool     `json:"lag_stale"`
	// Settled counts records beyond Held that need no more work.
	Settled int64 `json:"settled"`
	// InFlight counts records being written, or waiting to be written again.
	InFlight int64 `json:"in_flight"`
	// Buffered counts all other unsettled records.
	Buffered int64 `json:"buffered"`
	Stalled  bool  `json:"stalled"`
	// Paused says why no more is being read: "memory", "spool", "read_ahead" or "metadata".
	Paused string `json:"paused,omitempty"`
	// Hold is absent if no record is unsettled and none is blocked at intake.
	Hold *Hold `json:"hold,omitempty"`
	// Worker is set in a fleet.
	Worker string `json:"worker,omitempty"`
}

// Stage is something that a record can wait for.
type Stage string

// The stages, in the order that a record meets them.
const (
	StageIntake   Stage = "intake" // decoding, or room in the memory budget
	StageBuffer   Stage = "buffer"
	StageOrdering Stage = "ordering"
	StageSeal     Stage = "seal"
	StageSlot     Stage = "slot"
	StageSink     Stage = "sink"
	StageBackoff  Stage = "backoff"
	StageDLQ      Stage = "dlq"
)

// CloseReason is why a batch took no more records.
type CloseReason string

// The reasons.
const (
	ClosedMaxRecords CloseReason = "max_records"
	ClosedMaxBytes   CloseReason = "max_bytes"
	ClosedMaxWait    CloseReason = "max_wait"
	ClosedMaxIdle    CloseReason = "max_idle"
	ClosedWhen       CloseReason = "close_when"
	ClosedMemory     CloseReason = "memory"
	ClosedSpool      CloseReason = "spool" // memory ran short because the spool is full or failing
	ClosedFileSize   CloseReason = "file_size"
	ClosedMetadata   CloseReason = "metadata" // its seal would not have fitted in the commit
	ClosedOrdering   CloseReason = "ordering" // a later record of one of its keys is in another group
	ClosedDrain      CloseReason = "drain"    // a stop or a rebalance
)

// CloseReasons lists every reason.
var CloseReasons = []CloseReason{
	ClosedMaxRecords, ClosedMaxBytes, ClosedMaxWait, ClosedMaxIdle, ClosedWhen, ClosedMemory, ClosedMetadata, ClosedOrdering, ClosedDrain,
	ClosedSpool, ClosedFileSize,
}

// Outage is a spell in which everything is rejected, and the records are held
// back from the DLQ.
type Outage struct {
	// Source is "sink" or "registry".
	Source string `json:"source"`
	// Cause is the last rejection.
	Cause   string  `json:"cause"`
	Seconds float64 `json:"seconds"`
	// SecondsLeft is the time until dlq.hold_for or give_up_after ends the hold. It
	// is absent if neither will: only give_up_after ends one that a witness has proved.
	SecondsLeft *float64 `json:"seconds_left,omitempty"`
	// Worker is set in a fleet.
	Worker string `json:"worker,omitempty"`
}

// Hold explains a partition's held offset.
type Hold struct {
	Offset int64 `json:"offset"`
	// BatchID is empty until the record's batch has been sealed or sent.
	BatchID      string `json:"batch_id,omitempty"`
	BatchRecords int    `json:"batch_records"`
	// ClosedBy is empty while the batch takes records.
	ClosedBy CloseReason `json:"closed_by,omitempty"`
	Stage    Stage       `json:"stage"`
	// WaitingFor completes the phrase "waiting for". Advice says what would help.
	WaitingFor string `json:"waiting_for"`
	Advice     string `json:"advice"`
	Attempts   int    `json:"attempts"`
	// Seconds is the time since the record was fetched.
	Seconds float64 `json:"seconds"`
	// Behind counts the partition's other unsettled records in this worker.
	Behind int64 `json:"behind"`
}

// Instance is one process of a connector's plugin.
type Instance struct {
	Up           bool      `json:"up"`
	PID          int       `json:"pid,omitempty"`
	Restarts     int       `json:"restarts"`
	Backlog      int64     `json:"backlog"`
	LastExit     string    `json:"last_exit,omitempty"`
	LastExitTime time.Time `json:"last_exit_time,omitzero"`
	Stderr       []string  `json:"stderr,omitempty"`
	Error        string    `json:"error,omitempty"`
	// Worker is set in a fleet.
	Worker string `json:"worker,omitempty"`
}

// DeadLetter is one record that went to the DLQ.
type DeadLetter struct {
	Time      time.Time `json:"time"`
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Stage     string    `json:"stage"`
	Kind      string    `json:"kind"`
	Message   string    `json:"message"`
	// Worker is set in a fleet.
	Worker string `json:"worker,omitempty"`
}

// Why is a connector's status, plus details that are too slow to gather for every status.
type Why struct {
	Connector
	// Now is the worker's clock.
	Now     time.Time `json:"now"`
	HotKeys []HotKey  `json:"hot_keys,omitempty"`
	// Elsewhere lists the partitions that other members of the group own.
	Elsewhere []Owner `json:"elsewhere,omitempty"`
}

// HotKey is a key whose waiting records fill at least one more batch.
type HotKey struct {
	Topic string `json:"topic"`
	// Key is quoted as a Go string, and cut short if it is long.
	Key     string `json:"key"`
	Waiting int64  `json:"waiting"`
}

// Owner names the member that owns a partition.
type Owner struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Member    string `json:"member"`
	Host      string `json:"host"`
}

// Skip asks for the record that holds a partition to go to the DLQ.
type Skip struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset must be the held offset, or the start of a failing batch. A request that arrives after
	// the partition has moved on therefore skips nothing.
	Offset int64 `json:"offset"`
	// Batch skips the record's whole batch.
	Batch bool `json:"batch"`
	// Held ends the connector's outages instead, and needs no partition. The held
	// records are tried again, and go to the DLQ if they are still rejected.
	Held bool `json:"held,omitempty"`
}

// Skipped answers a Skip.
type Skipped struct {
	Records int `json:"records"`
	// Pending says that the batch is being written, and is skipped only if
	// that attempt fails.
	Pending bool `json:"pending"`
}

// SkipAnswer is the admin API's answer to a Skip.
type SkipAnswer struct {
	Skipped
	// Workers is set in a fleet.
	Workers []Outcome `json:"workers,omitempty"`
}

// Reloaded says what a reload did, by connector.
type Reloaded struct {
	Added     []string `json:"added"`
	Restarted []string `json:"restarted"`
	Removed   []string `json:"removed"`
	Unchanged []string `json:"unchanged"`
	// NeedRestart lists changed keys that only a new worker applies.
	NeedRestart []string `json:"need_restart"`
	// Refused lists the connectors that a fault in their file, secret or plugin left as they were, or not started.
	Refused []string `json:"refused,omitempty"`
	// Problems are those faults.
	Problems []Problem `json:"problems,omitempty"`
	// Warnings are about files that include may have been meant to match.
	Warnings []Problem `json:"warnings,omitempty"`
	// Workers is set in a fleet. The fields above are then those of the worker that was called.
	Workers []Outcome `json:"workers,omitempty"`
}
