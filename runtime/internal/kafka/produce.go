package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/sleep"
)

const (
	maxProduceBatch = 1_000_000 // below the default max.message.bytes
	// A broker hangs up, without an answer, on a request above its socket.request.max.bytes.
	defaultRequestLimit = 100 << 20
	maxMessageBytes     = 1 << 30
	// producesPerBroker limits concurrent Produce requests, so that their connections and those of
	// fetches fit in maxIdleConns.
	producesPerBroker = 4
)

// ErrTimestampRefused means that a message's timestamp is too far from the broker's clock for its topic.
var ErrTimestampRefused = errors.New("the timestamp is refused")

// Message is a record to produce. Nil and empty are distinct in keys, values and header values.
type Message struct {
	Key, Value []byte
	Headers    []connectors.Header
	Timestamp  time.Time // zero for none
}

// route is a topic's leaders, as last looked up.
type route struct {
	cluster *cluster
	expires time.Time
}

// Produce is like Scatter, but writes all messages to one partition, uncompressed.
func (c *Client) Produce(ctx context.Context, topic string, spread uint32, messages []Message) []error {
	return c.produce(ctx, topic, slices.Repeat([]uint32{spread}, len(messages)), messages, false)
}

// Scatter writes each message to the partition given by its spread modulo the partition count. It
// keeps their order, compresses with zstd and uses acks=all. It makes one attempt, and returns an
// error per message. A message that the broker rejects, as for its size, does not stop the others.
// After any other failure, the remaining messages of that partition are not sent, so that a retry
// keeps their order.
func (c *Client) Scatter(ctx context.Context, topic string, spreads []uint32, messages []Message) []error {
	return c.produce(ctx, topic, spreads, messages, true)
}

func (c *Client) produce(ctx context.Context, topic string, spreads []uint32, messages []Message, compress bool) []error {
	if len(messages) == 0 {
		return nil
	}
	cl, err := c.route(ctx, topic)
	if err != nil {
		return slices.Repeat([]error{err}, len(messages))
	}
	places := map[TopicPartition][]int{}
	for i, spread := range spreads {
		tp := partitionOf(topic, int32(spread%uint32(len(cl.topics[topic].leaders))))
		places[tp] = append(places[tp], i)
	}
	errs := make([]error, len(messages))
	queues := map[string]*brokerQueue{}
	var producing sync.WaitGroup
	for tp, indexes := range places {
		l, err := cl.leader(tp)
		if queues[l.addr] == nil {
			queues[l.addr] = &brokerQueue{addr: l.addr, slots: make(chan struct{}, producesPerBroker)}
		}
		p := producer{client: c, target: tp, brokerQueue: queues[l.addr], compress: compress, failure: err}
		producing.Go(func() {
			share := make([]Message, len(indexes))
			for i, index := range indexes {
				share[i] = messages[index]
			}
			for i, err := range p.writeAll(ctx, share) {
				errs[indexes[i]] = err
			}
		})
	}
	producing.Wait()
	return errs
}

// route returns a view of the cluster in which topic has partitions.
func (c *Client) route(ctx context.Context, topic string) (*cluster, error) {
	c.mu.Lock()
	r := c.routes[topic]
	c.mu.Unlock()
	if time.Now().Before(r.expires) {
		return r.cluster, nil
	}
	cl, err := c.describe(ctx, []string{topic})
	if err == nil {
		err = cl.topic(topic).err
	}
	if errors.Is(err, ErrUnknownTopic) {
		err = fmt.Errorf("%w; create it", err)
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes[topic] = route{cl, time.Now().Add(c.cfg.MetadataRefresh)}
	return cl, nil
}

// brokerQueue is the state shared by the partitions with the same leader, during one call to Scatter.
type brokerQueue struct {
	addr  string
	slots chan struct{}
	// timedOut is set when a request to the broker times out. The partitions still waiting for a
	// slot then fail at once, and do not each wait for their own timeout.
	timedOut atomic.Pointer[error]
}

// producer writes one partition's share of a call to Scatter.
type producer struct {
	client      *Client
	target      TopicPartition
	brokerQueue *brokerQueue
	compress    bool  // until the broker refuses zstd
	failure     error // ends the call
}

func (p *producer) writeAll(ctx context.Context, messages []Message) []error {
	p.brokerQueue.slots <- struct{}{}
	defer func() { <-p.brokerQueue.slots }()
	if timedOut := p.brokerQueue.timedOut.Load(); timedOut != nil && p.failure == nil {
		p.failure = *timedOut
	}
	errs := make([]error, len(messages))
	for from := 0; from < len(messages); {
		to, size := from+1, messages[from].sizeBound()
		for to < len(messages) {
			if size += messages[to].sizeBound(); size > maxProduceBatch {
				break
			}
			to++
		}
		p.write(ctx, messages[from:to], errs[from:to])
		from = to
	}
	if errors.Is(p.failure, os.ErrDeadlineExceeded) || errors.Is(p.failure, context.DeadlineExceeded) {
		p.brokerQueue.timedOut.Store(&p.failure)
	}
	if p.failure != nil {
		p.client.mu.Lock()
		defer p.client.mu.Unlock()
		delete(p.client.routes, p.target.Topic)
	}
	return errs
}

// write sends messages as one batch, and halves a batch that is refused for its content.
func (p *producer) write(ctx context.Context, messages []Message, errs []error) {
	if p.failure == nil {
		err := p.send(ctx, messages)
		if isAny(err, kafkago.UnsupportedCompressionType, kafkago.UnsupportedForMessageFormat) && p.compress {
			p.compress = false
			err = p.send(ctx, messages)
		}
		refusal := p.refusal(err, &messages[0])
		switch {
		case refusal == nil:
			p.failure = err
		case len(messages) == 1:
			errs[0] = refusal
			return
		default:
			half := len(messages) / 2
			p.write(ctx, messages[:half], errs[:half])
			p.write(ctx, messages[half:], errs[half:])
			return
		}
	}
	for i := range errs {
		errs[i] = p.failure
	}
}

// refusal explains err if it is about a message and not about the topic or the cluster.
func (p *producer) refusal(err error, m *Message) error {
	topic := p.target.Topic
	switch {
	case isAny(err, kafkago.MessageSizeTooLarge, kafkago.RecordListTooLarge):
		return fmt.Errorf("%w for topic %q; raise the topic's max.message.bytes to at least %d", ErrMessageTooLarge, topic, m.sizeBound()+batchHeaderBytes)
	case unanswered(err) && hungUp(err) && m.sizeBound() > defaultRequestLimit:
		return fmt.Errorf("%w for the broker; raise its socket.request.max.bytes, and max.message.bytes of topic %q, above %d", ErrMessageTooLarge, topic, m.sizeBound())
	case errors.Is(err, ErrMessageTooLarge):
		return err
	case isAny(err, kafkago.InvalidTimestamp):
		return fmt.Errorf("%w by topic %q; check this machine's clock, or raise the topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms: %w",
			ErrTimestampRefused, topic, err)
	case isAny(err, kafkago.InvalidRecord, kafkago.InvalidMessage) && m.Key == nil:
		return fmt.Errorf("topic %q refuses a record with no key, as a compacted topic does; set its cleanup.policy to delete: %w", topic, err)
	case isAny(err, kafkago.InvalidRecord, kafkago.InvalidMessage):
		return fmt.Errorf("topic %q refuses the record; turn off any validation of records on it: %w", topic, err)
	}
	return nil
}

func (p *producer) send(ctx context.Context, messages []Message) error {
	c, topic := p.client, p.target.Topic
	if messages[0].sizeBound() > maxMessageBytes {
		return fmt.Errorf("%w: the limit is 1 GiB", ErrMessageTooLarge)
	}
	c.mu.Lock()
	throttled := time.Until(c.produceAfter)
	c.mu.Unlock()
	if throttled > 0 && !sleep.For(ctx, throttled) {
		return fmt.Errorf("waiting out the broker's produce quota: %w", ctx.Err())
	}
	set := encodeRecordSet(messages)
	if p.compress {
		set = compressRecordSet(set)
	}
	request := &rawproduce.Request{
		Acks:    -1,
		Timeout: int32(c.cfg.RequestTimeout.Milliseconds()),
		Topics: []rawproduce.RequestTopic{{Topic: topic, Partitions: []rawproduce.RequestPartition{{
			Partition: p.target.Partition,
			RecordSet: protocol.RawRecordSet{Reader: bytes.NewReader(set)},
		}}}},
	}
	var response *produce.Response
	err := c.exchange(ctx, p.brokerQueue.addr, protocol.Produce, 2*c.cfg.RequestTimeout, func(cn *conn) (err error) {
		if response, err = roundTrip[*produce.Response](cn, request); err == nil && response.ThrottleTimeMs > 0 {
			cn.mutedUntil = throttleEnd(response.ThrottleTimeMs)
			c.mu.Lock()
			c.produceAfter = cn.mutedUntil
			c.mu.Unlock()
		}
		return err
	})
	if err != nil {
		return err
	}
	return p.explain(response, &messages[0])
}

// explain returns the error in a broker's answer to a batch that starts with first.
func (p *producer) explain(response *produce.Response, first *Message) error {
	topic := p.target.Topic
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return partitionError(p.target, errOmitted)
	}
	answer := response.Topics[0].Partitions[0]
	if len(answer.RecordErrors) > 0 {
		answer.ErrorMessage = answer.RecordErrors[0].BatchIndexErrorMessage
	}
	err := codeError(answer.ErrorCode, answer.ErrorMessage)
	switch {
	case isAny(err, kafkago.NotEnoughReplicas, kafkago.NotEnoughReplicasAfterAppend):
		return fmt.Errorf("topic %q has fewer replicas in sync than its min.insync.replicas; bring its brokers back: %w", topic, err)
	case p.refusal(err, first) != nil:
		return err
	}
	return topicError(answer.ErrorCode, topic, "Write")
}

// throttleEnd returns when a broker's throttling ends, capped at five minutes. If it lasts longer,
// the next response says so.
func throttleEnd(ms int32) time.Time {
	return time.Now().Add(min(time.Duration(ms)*time.Millisecond, 5*time.Minute))
}
