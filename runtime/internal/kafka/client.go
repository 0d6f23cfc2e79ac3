// Package kafka is the worker's Kafka client: group membership, fetching,
// producing dead letters and a few administrative calls.
//
// It pools kafka-go's protocol.Conn itself, because kafka-go's Transport keeps
// using a connection whose SASL session has expired, looks the coordinator up
// for every group request, cannot say whether a failed request was sent, and
// cannot read a fetch response into one buffer per partition.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
)

// TopicPartition names one partition.
type TopicPartition = connectors.TopicPartition

// Client reaches one cluster. It is safe for concurrent use.
type Client struct {
	cfg  config.Kafka
	log  *slog.Logger
	tls  *tls.Config
	sasl sasl.Mechanism
	pool pool

	closed       context.Context
	shutDown     context.CancelFunc
	warnNoEpochs sync.Once

	mu           sync.Mutex
	listed       map[string]listing // the live brokers, by address
	known        knownTopics
	confirmed    confirmation
	failedAt     map[string]time.Time // by address, until its next answer
	coordinators map[string]string    // by group
	routes       map[string]route     // by topic, for Produce
	produceAfter time.Time            // the end of a produce quota's throttling
}

// NewClient checks the security settings. It does not touch the network.
func NewClient(cfg config.Kafka, log *slog.Logger) (*Client, error) {
	if len(cfg.Brokers) == 0 {
		return nil, fatalf("kafka.brokers is empty; list at least one host:port")
	}
	cfg.ClientID = cmp.Or(cfg.ClientID, "holdfast")
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, 45*time.Second)
	cfg.RebalanceTimeout = cmp.Or(cfg.RebalanceTimeout, time.Minute)
	cfg.RequestTimeout = cmp.Or(cfg.RequestTimeout, 30*time.Second)
	cfg.MetadataRefresh = cmp.Or(cfg.MetadataRefresh, 30*time.Second)
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	tlsConfig, err := tlsfiles.Client((*tlsfiles.Settings)(cfg.TLS))
	if err != nil {
		return nil, fatalf("kafka.tls: %w", err)
	}
	mechanism, err := newMechanism(cfg.SASL, log)
	if err != nil {
		return nil, fatalf("kafka.sasl: %w", err)
	}
	c := &Client{
		cfg:          cfg,
		log:          log,
		tls:          tlsConfig,
		sasl:         mechanism,
		pool:         pool{patience: min(briefPatience, cfg.SessionTimeout/10), brokers: map[string]*brokerConns{}},
		known:        knownTopics{},
		failedAt:     map[string]time.Time{},
		coordinators: map[string]string{},
		routes:       map[string]route{},
	}
	c.closed, c.shutDown = context.WithCancel(context.Background())
	return c, nil
}

// Close ends every connection, and with them any call in progress.
func (c *Client) Close() {
	c.shutDown()
	c.pool.close()
}

// exchange calls use with a pooled or new connection to addr. If use fails, the connection is
// closed, and the error says that the broker may or may not have acted on the request.
func (c *Client) exchange(ctx context.Context, addr string, key protocol.ApiKey, timeout time.Duration, use func(*conn) error) error {
	if c.closed.Err() != nil {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	loan, cn := c.pool.borrow(ctx, addr, key)
	var reusable *conn
	defer func() { c.pool.giveBack(loan, reusable) }()
	fresh := cn == nil
	if fresh {
		var err error
		if cn, err = c.connect(ctx, addr, min(timeout, c.cfg.RequestTimeout)); err != nil {
			c.noteFailure(addr, err)
			return fmt.Errorf("connecting to broker %s: %w", addr, err)
		}
	}
	if err := cn.supports(key); err != nil {
		cn.close()
		return err
	}
	err := c.guard(ctx, cn, timeout, func() error { return use(cn) })
	if err == nil {
		reusable = cn
		c.noteAnswer(addr)
		return nil
	}
	cn.close()
	c.noteFailure(addr, err)
	if fresh && c.sasl == nil && hungUp(err) && c.wantsSASL(ctx, addr) {
		return fatalf("broker %s requires SASL authentication; set kafka.sasl", addr)
	}
	return unansweredError{fmt.Errorf("%v request to broker %s: %w", key, addr, err)}
}

// guard runs work, and interrupts it if the broker is silent for timeout, or if ctx or the client ends.
func (c *Client) guard(ctx context.Context, cn *conn, timeout time.Duration, work func() error) error {
	cn.socket.timeout = timeout
	defer context.AfterFunc(ctx, cn.close)()
	defer context.AfterFunc(c.closed, cn.close)()
	err := work()
	if ctx.Err() != nil {
		cn.close() // AfterFunc closes it asynchronously, and the pool must not lend it out before then
		if err != nil {
			return ctx.Err()
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("silent for %v; if the broker or the link is only slow, raise kafka.request_timeout: %w", timeout.Round(time.Second), err)
	}
	return err
}

// call sends one request to addr.
func call[R any](ctx context.Context, c *Client, addr string, timeout time.Duration, request protocol.Message) (R, error) {
	var response R
	err := c.exchange(ctx, addr, request.ApiKey(), timeout, func(cn *conn) (err error) {
		response, err = roundTrip[R](cn, request)
		return err
	})
	return response, err
}
