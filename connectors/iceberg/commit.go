package iceberg

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/ledger"
	"github.com/holdfast-sink/holdfast/internal/sleep"
)

const (
	// A commit waits minWait for batches that are about to start, and up to maxWait for those that have.
	minWait = 20 * time.Millisecond
	maxWait = time.Second
	// Batches in pieces come one after another, and each takes seconds. Their commit waits longer,
	// but for no more than a third of the time that its write has left.
	minWaitInPieces = 200 * time.Millisecond
	maxWaitInPieces = 10 * time.Second
	// answerTimeout leaves time, within a write's default timeout, to learn what became of a commit.
	answerTimeout = 15 * time.Second
	// maxFailures is how many failures in a row the committer bears. Losing a race is not one.
	maxFailures  = 3
	failurePause = 50 * time.Millisecond
	// crowdedFor is how long after a lost race the table is taken to have other writers.
	crowdedFor = 5 * time.Minute
)

// patience is how long a commit waits for a batch to start, and how long for others in all.
type patience struct{ least, most time.Duration }

// awaitOthers asks the worker for more batches, now that this one's files are written.
func awaitOthers(batch *connectors.Batch) patience {
	if batch.DoneReading == nil {
		return patience{minWait, maxWait}
	}
	return patience{minWaitInPieces, min(time.Until(batch.DoneReading())/3, maxWaitInPieces)}
}

// job is one batch's files, waiting to be committed.
type job struct {
	seal     *connectors.Seal
	entry    ledger.Entry
	layout   layoutKey
	files    []iceberg.DataFile
	patience patience

	ctx  context.Context
	done chan error
	// attempts is the commits that carried the files, and have landed or still may.
	attempts []*attempt
}

// committer commits a table's jobs, as many at a time as are ready.
type committer struct {
	table *table
	wake  chan struct{}
	// failure is the outcome of the last try.
	failure atomic.Pointer[error]

	mu      sync.Mutex
	queue   []*job
	running bool
	// expected counts the batches that are still writing their files.
	expected int

	// The rest belongs to the goroutine that is running.
	jobs []*job
	// racedAt is when a race was last lost, and turnAt when the next try should start if there are other writers.
	racedAt, turnAt time.Time
	// lastList is the content of the manifest list that was committed last.
	lastList     []byte
	lastLocation string
}

func newCommitter(t *table) *committer { return &committer{table: t, wake: make(chan struct{}, 1)} }

// expect asks commits to wait a little for a batch, until arrive is first called.
func (c *committer) expect() (arrive func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected++
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.expected--
		select {
		case c.wake <- struct{}{}:
		default:
		}
	})
}

// commit returns errAgain if the files are not wanted as they are.
func (c *committer) commit(ctx context.Context, j *job, arrive func()) error {
	if j.ctx, j.done = ctx, make(chan error, 1); j.seal != nil {
		j.seal = new(*j.seal) // the job may outlive the batch
	}
	c.mu.Lock()
	if c.queue = append(c.queue, j); !c.running {
		c.running = true
		c.table.sink.background(c.run)
	}
	c.mu.Unlock()
	arrive()
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
		if failure := c.failure.Load(); failure != nil && *failure != nil {
			return fmt.Errorf("%w, after: %s", ctx.Err(), (*failure).Error())
		}
		return fmt.Errorf("commit to the table %s: %w", c.table.name, ctx.Err())
	}
}

func (c *committer) run(ctx context.Context) {
	for {
		c.gather(ctx)
		c.drain(ctx)
		c.mu.Lock()
		idle := len(c.queue) == 0
		c.running = !idle
		c.mu.Unlock()
		if idle {
			return
		}
	}
}

func (c *committer) gather(ctx context.Context) {
	c.mu.Lock()
	wait := c.queue[0].patience
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, wait.most)
	defer cancel()
	for waiting := true; waiting && sleep.For(ctx, wait.least); {
		c.mu.Lock()
		waiting = c.expected > 0
		c.mu.Unlock()
		waiting = waiting && sleep.OrWake(ctx, wait.most, c.wake)
	}
}

// drain tries until every job that it took has its outcome. Jobs that come meanwhile join the next try.
func (c *committer) drain(ctx context.Context) {
	var oldest time.Time
	var final error
	if time.Since(c.racedAt) < crowdedFor {
		// Others write here too. Leave them a gap, and do not spend a try on a version that is likely stale.
		sleep.For(ctx, time.Until(c.turnAt))
		oldest = time.Now()
	}
	for failures := 0; ; {
		c.mu.Lock()
		c.jobs, c.queue = append(c.jobs, c.queue...), nil
		c.mu.Unlock()
		began := time.Now()
		err := c.try(ctx, oldest, final)
		// The pause does not grow with each lost race, or the worker that has waited longest would try least.
		c.turnAt = time.Now().Add(rand.N(min(2*time.Since(began), maxWait) + minWait))
		switch c.failure.Store(&err); {
		case len(c.jobs) == 0:
			return
		case err == nil:
			continue
		case errors.Is(err, errRace):
			c.racedAt = time.Now()
		default:
			failures++
		}
		// Even a refusal gets a second try, as some catalogs answer a stale sequence number with one.
		if class, delay := connectors.Classify(err); failures >= maxFailures || class == connectors.ClassFatal && failures > 1 || delay > 0 {
			final = err
		}
		sleep.For(ctx, time.Until(c.turnAt)+time.Duration(failures)*failurePause)
		oldest = time.Now()
	}
}

// errRace marks the failure of a commit that another writer's came before.
var errRace = errors.New("another writer was first")

// try settles the jobs whose outcome a version of the table shows, and sends the others
// in one commit. Given a final error, it fails them with that instead.
func (c *committer) try(ctx context.Context, oldest time.Time, final error) error {
	ctx, cancel := whileWanted(ctx, c.jobs)
	defer cancel()
	v, err := c.table.since(ctx, oldest)
	if err != nil {
		c.sift(func(j *job) (bool, error) {
			return final != nil || catalog.IsMissing(err) || j.ctx.Err() != nil, againIfMissing(err)
		})
		return err
	}
	c.sift(func(j *job) (bool, error) { return c.judge(j, v) })
	if final != nil {
		c.sift(func(*job) (bool, error) { return true, final })
	}
	// Two writes of one sealed batch cannot go together. The second will find the first in the ledger.
	var going []*job
	for _, j := range c.jobs {
		if j.seal == nil || !slices.ContainsFunc(going, func(other *job) bool { return other.entry.ID == j.entry.ID }) {
			going = append(going, j)
		}
	}
	if len(going) == 0 {
		return nil
	}
	a, err := c.stage(ctx, v, going)
	if err != nil {
		return err
	}
	for _, j := range going {
		j.attempts = append(j.attempts, a)
	}
	return c.send(ctx, a)
}

func (c *committer) send(ctx context.Context, a *attempt) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	askedAt := time.Now()
	m, err := c.table.sink.catalog.Commit(ctx, c.table.name, a.change)
	if a.status = catalog.Status(err); a.status == http.StatusConflict {
		return fmt.Errorf("%w: %w", errRace, err)
	} else if err != nil {
		return err
	}
	v, err := c.table.hold(m, askedAt)
	if err != nil {
		return err
	}
	if a.learn(c.table, v); a.fate != landed {
		return fmt.Errorf("the catalog accepted a commit to the table %s, but does not show its snapshot", c.table.name)
	}
	c.lastList, c.lastLocation = a.list, a.snapshot.ManifestList
	c.sift(func(j *job) (bool, error) { return c.judge(j, v) })
	return nil
}

// judge reports whether a job is over, given a version of the table, and with what outcome.
func (c *committer) judge(j *job, v *version) (over bool, outcome error) {
	for _, a := range j.attempts {
		a.learn(c.table, v)
	}
	j.attempts = slices.DeleteFunc(j.attempts, func(a *attempt) bool { return a.fate == lost })
	if slices.ContainsFunc(j.attempts, func(a *attempt) bool { return a.fate == landed }) {
		return true, nil
	}
	if j.seal != nil {
		switch entry, settled, err := ledger.Of(v.Properties).Find(j.entry.ID, j.seal); {
		case err != nil:
			return true, err
		case entry != nil && slices.ContainsFunc(j.attempts, func(a *attempt) bool { return a.snapshot.ID == entry.Snapshot }):
			return true, nil
		case entry != nil || settled:
			return true, errAgain // the next round repeats the marks of the writer that was first
		}
	}
	switch {
	case slices.ContainsFunc(j.attempts, func(a *attempt) bool { return a.fate == unknown }):
		// If it landed, compaction may have deleted the files since, so they must not be listed again.
		return true, errAgain
	case j.layout != v.layout.key:
		return true, errAgain
	}
	return j.ctx.Err() != nil, j.ctx.Err()
}

// sift ends the jobs that are over, and deletes the files of those that no commit can have added.
func (c *committer) sift(decide func(*job) (over bool, outcome error)) {
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool {
		over, outcome := decide(j)
		if over && len(j.attempts) == 0 {
			c.table.discard(pathsOf(j.files)...)
		}
		if over {
			j.done <- outcome
		}
		return over
	})
}

// whileWanted returns a context that ends once the writes of all the jobs have.
func whileWanted(ctx context.Context, jobs []*job) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wanted atomic.Int64
	wanted.Store(int64(len(jobs)))
	var stops []func() bool
	for _, j := range jobs {
		stops = append(stops, context.AfterFunc(j.ctx, func() {
			if wanted.Add(-1) == 0 {
				cancel()
			}
		}))
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}
