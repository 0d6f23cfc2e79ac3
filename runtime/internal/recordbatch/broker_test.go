package recordbatch

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// rawLog fetches partition 0 of a topic without decoding it.
type rawLog struct {
	t             *testing.T
	broker        kmsg.Requestor
	topic         kmsg.FetchRequestTopic
	readCommitted bool
}

func openLog(t *testing.T, cluster *testenv.Cluster, topic string, readCommitted bool) rawLog {
	detail := must(cluster.Admin().ListTopics(t.Context(), topic))[topic]
	broker := cluster.Client().Broker(int(detail.Partitions[0].Leader))
	return rawLog{t, broker, kmsg.FetchRequestTopic{Topic: topic, TopicID: detail.ID}, readCommitted}
}

func (l rawLog) fetch(from int64, maxBytes int32) kmsg.FetchResponseTopicPartition {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = from, maxBytes
	l.topic.Partitions = []kmsg.FetchRequestTopicPartition{partition}
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{l.topic}
	if l.readCommitted {
		request.IsolationLevel = 1
	}
	got := must(request.RequestWith(l.t.Context(), l.broker)).Topics[0].Partitions[0]
	return must(got, kerr.ErrorForCode(got.ErrorCode))
}

// read walks from an offset to the log's visible end, which it also returns.
func (l rawLog) read(from int64, maxBytes int32) (records []connectors.Record, end int64) {
	var c Cursor
	for {
		got := l.fetch(from, maxBytes)
		if end = got.HighWatermark; l.readCommitted {
			end = got.LastStableOffset
		}
		if from == end {
			return records, end
		}
		var aborted []Aborted
		for _, transaction := range got.AbortedTransactions {
			aborted = append(aborted, Aborted{transaction.ProducerID, transaction.FirstOffset})
		}
		c.Reset(got.RecordBatches, from, aborted, l.readCommitted)
		records = append(records, drain(&c)...)
		if c.Err() != nil || c.Position() == from {
			l.t.Fatalf("stuck at %d of %d: %v", c.Position(), end, c.Err())
		}
		from = c.Position()
	}
}

func TestBrokersLogs(t *testing.T) {
	cluster := testenv.FakeKafka(t)
	records, _ := openLog(t, cluster, cluster.TransactionalTopic(true), true).read(0, 1<<20)
	for _, record := range records {
		if !bytes.HasPrefix(record.Value, []byte("visible")) {
			t.Errorf("offset %d is %.10s", record.Offset, record.Value)
		}
	}
	if len(records) != 11 {
		t.Errorf("read %d committed records, want 11", len(records))
	}

	compacted := cluster.CompactedTopic()
	start := must(cluster.Admin().ListStartOffsets(t.Context(), compacted))[compacted][0].Offset
	if records, _ = openLog(t, cluster, compacted, true).read(start, 1<<20); len(records) != 27 {
		t.Errorf("read %d compacted records, want 27", len(records))
	}
}
