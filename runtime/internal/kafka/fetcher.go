package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

// FetchConfig says how to fetch. Its functions are called with no lock held.
type FetchConfig struct {
	ReadCommitted bool
	// Rack and Tuning are kafka.client_rack and kafka.fetch. They are for a connector's records, so
	// a fetcher of anything else leaves them out, and gets each record from the leader at once.
	Rack   string
	Tuning config.Fetch
	// MaxBytes is the budget for responses in flight and chunks not yet released.
	// The last chunk taken in may overstep it, so a batch of any size gets through.
	MaxBytes func() int64
	// OnTrouble is called repeatedly with an error that persists despite retries, and once with nil
	// when it clears.
	OnTrouble func(error)
	// OnThrottle, if set, is told of each pause that a broker's quota asks for.
	OnThrottle func(broker string, pause time.Duration)
}

// Chunk is whole record batches of one partition or, if Gone is set, a report that its position is
// invalid.
type Chunk struct {
	TopicPartition
	Epoch   uint64
	From    int64 // the offset asked for; the first batch may start before it
	Data    []byte
	Aborted []recordbatch.Aborted
	Gone    *LogGone

	fetcher *Fetcher
	source  *partition
	buffer  *[]byte // nil once released
}

// LogGone says that the fetch position is invalid: the log was trimmed or truncated past it, or the
// topic was created again. The partition is not fetched until it is added again.
type LogGone struct {
	Reason     string
	Start, End int64    // the log as it is now
	TopicID    [16]byte // the topic as it is now
	// Resume is the offset to continue from so as to miss nothing that the log now holds. After a
	// truncation it is the lower of the position and the point where the logs diverge. Otherwise it
	// is Start.
	Resume int64
}

// Fetcher reads partitions from their leaders, or from followers in its rack. It is safe for concurrent use.
type Fetcher struct {
	client           *Client
	cfg              FetchConfig
	followerPatience time.Duration // tests shorten it

	schedule  signal // there may be a request to send
	repair    signal // a partition was parked
	available signal // there may be a chunk for Next
	stopped   chan struct{}

	mu         sync.Mutex
	partitions map[TopicPartition]*partition
	brokers    map[target]*broker
	parked     []*partition
	chunks     []*Chunk // waiting for Next
	cluster    *cluster // nil until the first lookup
	limit      int64    // MaxBytes, as last read
	buffered   int64    // the capacity of all chunks not yet released
	reserved   int64    // the most that the backlog requests in flight can return
	serialLeft int      // how many more backlog requests must be sent one at a time
	// largeBatches is set once a response has ended in a large partial batch. Those bytes are
	// wasted, so later fetches ask for more per partition.
	largeBatches bool
	warnedOfRack bool
}

// partition is the fetch state from one call of Add. It is in at most one queue, request or chunk
// at a time, and the goroutine that takes it out of one must queue it again.
type partition struct {
	TopicPartition
	epoch   uint64
	topicID [16]byte

	position     int64
	seen         Seen
	leader       leader
	checked      int32     // the leader epoch under which seen is known to be good
	fetchedUnder int32     // the leader epoch of the last good fetch
	end          int64     // -1 until known
	endAsked     time.Time // when the request that brought end was sent
	endIsNew     bool      // a fetch from the leader has set end since endOffsetLoop last looked
	follower     follower

	resting bool // paused, and in no queue
	paused  bool
	removed bool
	quiet   bool // its last fetch brought nothing, whatever end says

	needsLookup bool
	outOfRange  bool
	otherTopic  bool // the last lookup found another topic under its name
	replaced    bool // set by ReportReplaced: otherTopic holds whatever a lookup finds
	failure     condition
}

var errFetcherStopped = errors.New("the fetcher has stopped")

// NewFetcher prepares a fetcher. It fetches while Run runs.
func (c *Client) NewFetcher(cfg FetchConfig) *Fetcher {
	if cfg.MaxBytes == nil {
		cfg.MaxBytes = func() int64 { return 2 * maxRequestBytes }
	}
	cfg.Tuning = withDefaults(cfg.Tuning)
	return &Fetcher{
		client: c, cfg: cfg, followerPatience: followerPatience,
		schedule: newSignal(), repair: newSignal(), available: newSignal(),
		stopped:    make(chan struct{}),
		partitions: map[TopicPartition]*partition{},
		brokers:    map[target]*broker{},
	}
}

// Run fetches until ctx ends, when it returns nil, or until a fatal error. It may be called once.
func (f *Fetcher) Run(ctx context.Context) error {
	defer close(f.stopped)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var workers sync.WaitGroup
	workers.Go(func() { stop(f.metadataLoop(running)) })
	workers.Go(func() { f.endOffsetLoop(running) })
	workers.Go(func() { f.doubtLoop(running) })
	workers.Go(func() { f.troubleLoop(running) })
	f.scheduleLoop(running, func(r *fetchRequest) {
		workers.Go(func() {
			if err := f.fetch(running, r); err != nil {
				stop(err)
			}
		})
	})
	workers.Wait()
	if err := context.Cause(running); IsFatal(err) && ctx.Err() == nil {
		return err
	}
	return nil
}

// Add starts a partition at a.Offset, unpaused, in place of any earlier state.
// Nothing is fetched until the log is known to hold all of a.Seen.
func (f *Fetcher) Add(a Assignment) { f.add(a, false) }

// ReportReplaced is Add for an offset that belongs to an earlier topic of the
// same name. Its only chunk says that the log is gone, and gives the new bounds.
func (f *Fetcher) ReportReplaced(a Assignment) { f.add(a, true) }

func (f *Fetcher) add(a Assignment, replaced bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(a.TopicPartition)
	p := &partition{
		TopicPartition: a.TopicPartition, epoch: a.Epoch, topicID: a.TopicID,
		position: a.Offset, seen: a.Seen, checked: a.Seen.Epoch(), end: -1, needsLookup: true, replaced: replaced,
	}
	f.partitions[a.TopicPartition] = p
	f.enqueue(p)
}

// Remove stops fetching a partition, and drops a chunk of it that Next has not handed out.
func (f *Fetcher) Remove(tp TopicPartition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(tp)
}

func (f *Fetcher) remove(tp TopicPartition) {
	p := f.partitions[tp]
	if p == nil {
		return
	}
	p.removed = true
	delete(f.partitions, tp)
	if i := slices.IndexFunc(f.chunks, func(c *Chunk) bool { return c.source == p }); i >= 0 {
		f.recycle(f.chunks[i])
		f.chunks = slices.Delete(f.chunks, i, i+1)
	}
}

// SetPaused stops or resumes fetching. One chunk that is already on its way may still arrive.
func (f *Fetcher) SetPaused(tp TopicPartition, paused bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.partitions[tp]; p != nil {
		p.paused = paused
		if !paused && p.resting {
			f.enqueue(p)
		}
	}
}

// End returns the partition's last stable offset or, without ReadCommitted, its high watermark.
func (f *Fetcher) End(tp TopicPartition) (offset int64, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.partitions[tp]; p != nil && p.end >= 0 {
		return p.end, true
	}
	return 0, false
}

// DatedEnd is End, with the time at which it was last known to be true. That is zero if it has
// never been, as [Fetcher.Doubt] explains.
func (f *Fetcher) DatedEnd(tp TopicPartition) (offset int64, asOf time.Time, known bool) {
	confirmed := f.client.confirmation()
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.partitions[tp]; p != nil && p.end >= 0 {
		return p.end, confirmed.vouch(p.endAsked), true
	}
	return 0, time.Time{}, false
}

// Doubt returns [ErrUnconfirmed] while it holds, and otherwise nil.
func (f *Fetcher) Doubt() error {
	if f.client.confirmation().doubted {
		return ErrUnconfirmed
	}
	return nil
}

// Next waits for a chunk. It fails only when ctx ends or Run has returned.
func (f *Fetcher) Next(ctx context.Context) (*Chunk, error) {
	for ctx.Err() == nil {
		if c := f.takeChunk(); c != nil {
			return c, nil
		}
		select {
		case <-f.available:
			if ctx.Err() != nil {
				f.available.raise() // pass the signal on to another caller
			}
		case <-ctx.Done():
		case <-f.stopped:
			if ctx.Err() == nil {
				return nil, errFetcherStopped
			}
		}
	}
	return nil, ctx.Err()
}

func (f *Fetcher) takeChunk() *Chunk {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.chunks) == 0 {
		return nil
	}
	c := f.chunks[0]
	f.chunks[0], f.chunks = nil, f.chunks[1:]
	if len(f.chunks) > 0 {
		f.available.raise()
	}
	return c
}

// deliver needs f.mu.
func (f *Fetcher) deliver(p *partition, c *Chunk) {
	c.TopicPartition, c.Epoch, c.From, c.fetcher, c.source = p.TopicPartition, p.epoch, p.position, f, p
	f.chunks = append(f.chunks, c)
	f.available.raise()
}

// Size returns what the chunk takes of the budget, which may be far more than Data.
func (c *Chunk) Size() int {
	if c.buffer == nil {
		return 0
	}
	return len(*c.buffer)
}

// Release recycles Data and has the partition fetched again from next.
// leaderEpoch is that of the last batch read, or -1. Only the first call counts.
func (c *Chunk) Release(next int64, leaderEpoch int32) {
	f, p := c.fetcher, c.source
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.buffer == nil {
		return
	}
	f.recycle(c)
	p.position = next
	p.seen.Advance(next, leaderEpoch)
	f.enqueue(p)
}

// recycle needs f.mu.
func (f *Fetcher) recycle(c *Chunk) {
	if c.buffer == nil {
		return
	}
	f.buffered -= int64(len(*c.buffer))
	sizeclass.Put(c.buffer)
	c.buffer, c.Data = nil, nil
	f.schedule.raise()
}
