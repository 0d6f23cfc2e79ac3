package config

import (
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Connector moves the records of some topics into one sink.
type Connector struct {
	Name             string              `yaml:"name" required:"true" doc:"Unique in this worker: letters, digits, dots, dashes and underscores."`
	Paused           bool                `yaml:"paused" doc:"Keeps it paused, whatever an operator says."`
	Topics           []string            `yaml:"topics" doc:"The topics to read."`
	TopicsRegex      string              `yaml:"topics_regex" doc:"Reads every topic whose whole name matches, but for internal topics and the connector's DLQ."`
	Group            string              `yaml:"group" doc:"The consumer group; holdfast-<name> if unset."`
	StartFrom        string              `yaml:"start_from" default:"earliest" enum:"earliest,latest" doc:"Where a topic with no commit starts. A partition that is added later starts at its first record."`
	OffsetOutOfRange string              `yaml:"offset_out_of_range" default:"fail" enum:"fail,earliest,latest" doc:"What to do when the log no longer has the next offset."`
	Isolation        string              `yaml:"isolation" default:"read_committed" enum:"read_committed,read_uncommitted" doc:"Whether aborted transactions are left out."`
	CommitInterval   time.Duration       `yaml:"commit_interval" default:"1s" min:"1ms" max:"1h" doc:"How often progress is committed."`
	StallAfter       time.Duration       `yaml:"stall_after" default:"30s" min:"1ms" max:"168h" doc:"How long work may make no progress before the connector is reported as stalled."`
	MemoryLimit      connectors.ByteSize `yaml:"memory_limit" min:"1MiB" doc:"Its own share of the worker's memory_limit; the other connectors split the rest."`
	Kafka            *Kafka              `yaml:"kafka" sparse:"true" doc:"Any keys of the worker's kafka, for this connector alone. Its tls, sasl or schema_registry replaces the worker's whole, and with its own brokers it takes none of the three."`
	Restart          *Restart            `yaml:"restart" doc:"How it starts again after a failure. Setting this also keeps a worker with no admin server running once all its connectors have failed."`
	Key              Format              `yaml:"key" doc:"How keys are decoded."`
	Value            Format              `yaml:"value" doc:"How values are decoded."`
	Transforms       []map[string]any    `yaml:"transforms" doc:"Changes made to each record, in order."`
	Aggregation      Aggregation         `yaml:"aggregation" doc:"How records gather into batches."`
	Delivery         Delivery            `yaml:"delivery" doc:"How batches are sent."`
	DLQ              DLQ                 `yaml:"dlq" doc:"Where records at fault go."`
	Sink             Sink                `yaml:"sink" required:"true" doc:"The plugin that writes the batches."`
}

// Restart is the back-off with which a failed connector starts again. A
// connector that has none restarts with the defaults.
type Restart struct {
	Enabled bool          `yaml:"enabled" default:"true" doc:"With false, a failed connector waits for a person."`
	Initial time.Duration `yaml:"initial" default:"1s" min:"1ms" max:"24h" doc:"The first delay, which then doubles until records move."`
	Max     time.Duration `yaml:"max" default:"5m" min:"1ms" max:"24h" doc:"The longest delay."`
}

// Format says how to decode a key or a value.
type Format struct {
	Format string `yaml:"format" default:"bytes" enum:"bytes,string,json,connect_json,avro,protobuf,json_schema,int16,int32,int64" open:"true" doc:"The encoding in Kafka. A Go program can add others."`
	Config any    `yaml:"config" doc:"The settings of a format that a Go program adds."`
}

// Aggregation says which records share a buffer, and when it closes.
type Aggregation struct {
	MaxRecords int                 `yaml:"max_records" default:"1000" min:"1" max:"10000000" doc:"A buffer closes at this many records, counted before the strategy."`
	MaxBytes   connectors.ByteSize `yaml:"max_bytes" default:"4MiB" min:"1" max:"16GiB" doc:"A buffer closes before its keys, values and headers pass this size. Over 1GiB, it needs a spool."`
	FileSize   connectors.ByteSize `yaml:"file_size" min:"1KiB" max:"16GiB" doc:"A buffer closes once its largest file should have about this size as stored. Beside it, an unset max_records or max_bytes is the most allowed."`
	MaxWait    time.Duration       `yaml:"max_wait" default:"500ms" min:"0s" max:"168h" doc:"A buffer closes this long after its oldest record was fetched. If unset beside close_when or max_idle, it is 1h or ten times max_idle, whichever is longer."`
	MaxIdle    time.Duration       `yaml:"max_idle" min:"1ms" max:"168h" doc:"A buffer closes once it has had no record for this long."`
	CloseWhen  any                 `yaml:"close_when" doc:"A buffer closes with a record that meets this condition."`
	GroupBy    []GroupBy           `yaml:"group_by" doc:"Records that differ in any of these get separate buffers."`
	Strategy   string              `yaml:"strategy" default:"keep_all" enum:"keep_all,latest_per_key,merge" open:"true" doc:"What a closed buffer sends; merge, if only that key is given. A Go program can add others."`
	Merge      any                 `yaml:"merge" doc:"How the strategy merge makes one record of a buffer."`
	Config     any                 `yaml:"config" doc:"The settings of a strategy that a Go program adds."`
	Batch      MergedBatch         `yaml:"batch" doc:"How merged records gather into writes."`
	Dedupe     *Dedupe             `yaml:"dedupe" doc:"Drops records whose id was delivered lately."`
}

// MergedBatch says how many merged records share a write.
type MergedBatch struct {
	MaxRecords int           `yaml:"max_records" default:"1000" min:"1" max:"10000000" doc:"The most merged records in a write."`
	MaxWait    time.Duration `yaml:"max_wait" default:"100ms" min:"0s" max:"168h" doc:"How long a merged record waits for others."`
}

// Dedupe says which records are repeats.
type Dedupe struct {
	By     string        `yaml:"by" required:"true" doc:"An expression that gives a record's id. A record whose id is null is never a repeat."`
	Window time.Duration `yaml:"window" default:"1h" min:"1ms" max:"8760h" doc:"How long an id is remembered."`
}

// GroupBy is one property that separates buffers. Exactly one field is set.
// In YAML it is topic, partition, key, {header: NAME}, {field: PATH},
// {expr: EXPRESSION} or {time: DURATION}, which may have a time_zone beside it.
type GroupBy struct {
	Topic     bool
	Partition bool
	Key       bool
	Header    string
	Field     string
	Time      time.Duration
	TimeZone  string
	Expr      string
}

// Delivery says how batches are ordered, retried and guaranteed.
type Delivery struct {
	Guarantee   string        `yaml:"guarantee" default:"at_least_once" enum:"at_least_once,exactly_once" doc:"Whether a crash may repeat records."`
	Ordering    string        `yaml:"ordering" default:"partition" enum:"partition,key,none" doc:"Which records must arrive in offset order."`
	MaxInFlight int           `yaml:"max_in_flight" default:"16" min:"1" max:"100000" doc:"The most batches being written at once."`
	Concurrency string        `yaml:"concurrency" default:"fixed" enum:"fixed,adaptive" doc:"With adaptive, the worker finds how many batches to write at once, up to max_in_flight."`
	RateLimit   *RateLimit    `yaml:"rate_limit" doc:"The most that each worker sends for this connector, retries included."`
	Timeout     time.Duration `yaml:"timeout" default:"30s" min:"1ms" max:"24h" doc:"How long one write may take."`
	Retry       Retry         `yaml:"retry" doc:"The back-off between attempts."`
}

// RateLimit is the most that is sent within any span of Per. A zero field does not apply.
type RateLimit struct {
	Writes  int64               `yaml:"writes" min:"1" max:"1000000000000" doc:"The most batches."`
	Records int64               `yaml:"records" min:"1" max:"1000000000000" doc:"The most records."`
	Bytes   connectors.ByteSize `yaml:"bytes" min:"1" max:"1024TiB" doc:"The most bytes of keys, values and headers."`
	Per     time.Duration       `yaml:"per" default:"1s" min:"1ms" max:"744h" doc:"The span of time."`
}

// Retry is the back-off between a batch's attempts.
type Retry struct {
	Initial     time.Duration `yaml:"initial" default:"100ms" min:"1ms" max:"24h" doc:"The first delay, which then doubles."`
	Max         time.Duration `yaml:"max" default:"30s" min:"1ms" max:"24h" doc:"The longest delay."`
	GiveUpAfter time.Duration `yaml:"give_up_after" min:"1ms" doc:"Sends a batch to the DLQ whole once it has failed for this long; never if unset."`
}

// DLQ configures the dead-letter queue.
type DLQ struct {
	Topic   string        `yaml:"topic" doc:"The topic for dead letters; with none, a rejected record fails the connector."`
	Isolate bool          `yaml:"isolate" default:"true" doc:"Halves a rejected batch until the records at fault stand alone."`
	Create  bool          `yaml:"create" default:"true" doc:"Creates the topic if it is missing."`
	HoldFor time.Duration `yaml:"hold_for" default:"15m" min:"0s" max:"8760h" doc:"How long records are held when all are rejected and no witness can tell an outage from bad data; 0 never holds."`
}

// Sink names a plugin and its settings.
type Sink struct {
	Plugin    string         `yaml:"plugin" required:"true" doc:"Runs the binary holdfast-sink-<plugin>."`
	Instances int            `yaml:"instances" default:"1" min:"1" max:"256" doc:"How many processes of the plugin run."`
	Balance   string         `yaml:"balance" default:"least_backlog" enum:"least_backlog,round_robin" doc:"How a batch's instance is chosen."`
	Env       []string       `yaml:"env" doc:"Environment variables granted to the plugin; a trailing * matches a prefix."`
	SHA256    string         `yaml:"sha256" doc:"Refuses a binary with any other checksum."`
	Config    map[string]any `yaml:"config" doc:"The plugin's own settings."`
}
