package deadletters

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// A replay records which letters it has sent by writing receipts to partition 0 of a separate
// topic. Committed offsets would not do: brokers delete them after a week without members, and
// their metadata has room for only a few scattered offsets.
const (
	receiptsPrefix = kafka.OwnTopicPrefix + "replayed."
	receiptVersion = 1
	// placesPerReceipt keeps a receipt far below the brokers' message limit.
	placesPerReceipt = 4096
	retryDelay       = 200 * time.Millisecond
)

var receiptsSettings = map[string]string{"retention.ms": "-1", "cleanup.policy": "delete"}

// receipt gives letters a fate.
type receipt struct {
	Version int `json:"version"`
	// Group tells apart the connectors that share the DLQ.
	Group string `json:"group"`
	// TopicID tells apart the DLQ from earlier topics of the same name.
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
	// Replayed is true for every fate but Pending. So a Holdfast that knows nothing of As
	// still reads the receipt, and leaves a dismissed or corrected letter alone.
	Replayed bool `json:"replayed"`
	// As is "dismissed" or "corrected". With any other, the letters count as replayed.
	As string `json:"as,omitempty"`
	// Offsets are the first and the last of each run.
	Offsets [][2]int64 `json:"offsets"`
}

func (q *Queue) receiptsTopic() string { return receiptsPrefix + q.Topic() }

func (q *Queue) newReceipt(partition int32, fate Fate) receipt {
	r := receipt{
		Version: receiptVersion, Group: q.spec.Connector.Group, TopicID: hex.EncodeToString(q.ranges[0].TopicID[:]),
		Partition: partition, Replayed: fate != Pending, Offsets: [][2]int64{},
	}
	if fate == Dismissed || fate == Corrected {
		r.As = fate.String()
	}
	return r
}

func (r receipt) fate() Fate {
	switch {
	case !r.Replayed:
		return Pending
	case r.As == Dismissed.String():
		return Dismissed
	case r.As == Corrected.String():
		return Corrected
	}
	return Replayed
}

// receiptsFor packs letters into receipts, as runs of offsets. It sorts letters in place.
func (q *Queue) receiptsFor(letters []Place, fate Fate) (receipts []receipt) {
	slices.SortFunc(letters, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	for i, p := range letters {
		if i%placesPerReceipt == 0 || p.Partition != letters[i-1].Partition {
			receipts = append(receipts, q.newReceipt(p.Partition, fate))
		}
		r := &receipts[len(receipts)-1]
		if n := len(r.Offsets); n > 0 && r.Offsets[n-1][1]+1 == p.Offset {
			r.Offsets[n-1][1] = p.Offset
		} else {
			r.Offsets = append(r.Offsets, [2]int64{p.Offset, p.Offset})
		}
	}
	return receipts
}

// readReceipts returns what has become of this connector's letters.
func (q *Queue) readReceipts(ctx context.Context) (fates, error) {
	known := fates{}
	if q.ranges == nil {
		return known, nil
	}
	ranges, err := q.rangesOf(ctx, q.receiptsTopic())
	if err != nil || ranges == nil {
		return known, err
	}
	return known, q.scan(ctx, "reading what was replayed", ranges[:1], func(stored *connectors.Record) error {
		if err := q.applyReceipt(stored.Value, known); err != nil {
			return fmt.Errorf("the record at offset %d of %s %w", stored.Offset, q.receiptsTopic(), err)
		}
		return nil
	})
}

func (q *Queue) applyReceipt(value []byte, known fates) error {
	var r receipt
	switch err := json.Unmarshal(value, &r); {
	case r.Version > receiptVersion:
		return fmt.Errorf("is a receipt of version %d; use the newer Holdfast that wrote it", r.Version)
	case err != nil || r.Version != receiptVersion:
		return errors.New("is not a receipt; delete that topic, which forgets what was replayed")
	}
	if ours := q.newReceipt(0, Pending); r.Group != ours.Group || r.TopicID != ours.TopicID || r.Partition < 0 || int(r.Partition) >= len(q.ranges) {
		return nil
	}
	held, fate := q.ranges[r.Partition], r.fate()
	for _, run := range r.Offsets {
		for offset := max(run[0], held.Start); offset <= min(run[1], held.End-1); offset++ {
			known.set(Place{r.Partition, offset}, fate)
		}
	}
	return nil
}

// beginWriting returns the lock, which a command holds while it reads receipts in order to write more.
func (q *Queue) beginWriting(ctx context.Context) (*lock, error) {
	if err := q.prepareReceipts(ctx); err != nil {
		return nil, err
	}
	return q.takeLock(ctx)
}

// prepareReceipts checks that receipts can be written, before any letter is replayed.
func (q *Queue) prepareReceipts(ctx context.Context) error {
	topic := q.receiptsTopic()
	ranges, err := q.rangesOf(ctx, topic)
	switch {
	case err != nil:
		return err
	case ranges == nil && !q.spec.Connector.DLQ.Create:
		return fmt.Errorf("what is replayed or dismissed is recorded in the topic %s, which does not exist; create it with retention.ms=-1, or set dlq.create", topic)
	case ranges == nil:
		creating, cancel := context.WithTimeout(ctx, q.spec.Patience)
		defer cancel()
		if err := q.client.CreateTopic(creating, topic, receiptsSettings); err != nil {
			return fmt.Errorf("create the topic that records what is replayed or dismissed: %w", err)
		}
	}
	return q.writeReceipts(ctx, []receipt{q.newReceipt(0, Replayed)})
}

func (q *Queue) writeReceipts(ctx context.Context, receipts []receipt) error {
	if len(receipts) == 0 {
		return nil
	}
	messages := make([]kafka.Message, len(receipts))
	for i, r := range receipts {
		value, _ := json.Marshal(r) // it has only plain fields
		// A receipt has no key. If the topic is compacted by mistake, the broker rejects it, and
		// does not drop it later.
		messages[i] = kafka.Message{Value: value, Timestamp: time.Now()}
	}
	ctx, cancel := context.WithTimeout(ctx, q.spec.Patience)
	defer cancel()
	for {
		err := cmp.Or(q.client.Produce(ctx, q.receiptsTopic(), 0, messages)...)
		if err == nil {
			return nil
		}
		if kafka.IsFatal(err) || !sleep.For(ctx, retryDelay) {
			return fmt.Errorf("write receipts to the topic %s: %w", q.receiptsTopic(), err)
		}
	}
}

// marker gives letters one fate, a receipt's worth at a time.
type marker struct {
	queue *Queue
	fate  Fate
	// lock is nil in a dry run, which writes nothing.
	lock    *lock
	waiting []Place
	marked  int64
}

func (m *marker) add(ctx context.Context, letter Place) error {
	if m.waiting = append(m.waiting, letter); len(m.waiting) < placesPerReceipt {
		return nil
	}
	return m.flush(ctx)
}

func (m *marker) flush(ctx context.Context) error {
	if m.lock != nil {
		if !m.lock.held() {
			return errLockLost
		}
		if err := m.queue.writeReceipts(ctx, m.queue.receiptsFor(m.waiting, m.fate)); err != nil {
			return err
		}
	}
	m.marked, m.waiting = m.marked+int64(len(m.waiting)), m.waiting[:0]
	return nil
}
