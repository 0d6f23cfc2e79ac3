//go:build chaos

package chaos

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *run) killBroker(f fault) bool {
	r.hitBroker(f, syscall.SIGKILL, func(*os.Process) error {
		r.sleep(f.between(time.Second, 3*time.Second))
		_, err := r.kafkaScript("restart", strconv.Itoa(f.victim+1))
		return err
	})
	return false
}

func (r *run) freezeBroker(f fault) bool {
	r.hitBroker(f, syscall.SIGSTOP, func(broker *os.Process) error {
		r.sleep(f.between(2*time.Second, 8*time.Second))
		return broker.Signal(syscall.SIGCONT)
	})
	return false
}

// hitBroker returns once every replica is in sync again.
func (r *run) hitBroker(f fault, signal syscall.Signal, mend func(*os.Process) error) {
	broker, err := r.broker(f.victim + 1)
	if err == nil {
		err = broker.Signal(signal)
	}
	if err == nil {
		err = mend(broker)
	}
	if err != nil {
		r.Error(err)
		return
	}
	r.awaitReplicas(f)
}

func (r *run) awaitReplicas(f fault) {
	if !r.sleep(2*time.Second) || !r.await(patience, r.inSync) {
		r.Errorf("broker %d did not catch up", f.victim+1)
	}
}

// cutOffBroker leaves a broker answering its clients, as the leader and the
// coordinator that it was, after the cluster has chosen others. The worker that
// asks this broker first then starts again, and finds commits from the new leaders.
func (r *run) cutOffBroker(f fault) bool {
	node := f.victim + 1
	r.cutOff.Store(int32(node))
	listedBy := func(asked int) (listed, answered bool) {
		metadata := r.metadataFrom(asked)
		return metadata != nil && slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return int(b.NodeID) == node }), metadata != nil
	}
	if !r.await(patience, func() bool {
		stillIn, answered := listedBy(node%brokerCount + 1)
		believesIt, _ := listedBy(node)
		return answered && !stillIn && believesIt
	}) {
		r.Errorf("broker %d was never seen to answer with an outdated view of the cluster", node)
	}
	r.note("fault %d: the cluster has gone on without broker %d", f.number, node)
	r.sleep(f.between(4*time.Second, 8*time.Second))
	r.restartWorker(f)
	r.sleep(f.between(3*time.Second, 6*time.Second))
	r.cutOff.Store(0)
	r.awaitReplicas(f)
	return false
}

// slowLink delays all that a worker and the brokers say to each other. The
// longer delays cost it its session, with requests still on their way.
func (r *run) slowLink(f fault) bool {
	w, before := r.workers[f.victim], r.tally.of(delayedChunks)
	delay := f.between(50*time.Millisecond, sessionTimeout*2/3)
	r.note("fault %d: %v each way", f.number, delay.Round(time.Millisecond))
	r.slowLinks.Store(w.name, delay)
	defer r.slowLinks.Delete(w.name)
	if r.sleep(f.between(4*time.Second, 10*time.Second)) && r.tally.of(delayedChunks) == before {
		r.Errorf("nothing went over the slow link of %s", w.name)
	}
	return false
}

// addPartition adds one while a worker is stopped. That worker is the likeliest
// to be given it, and cannot know from its own past that the partition is new.
func (r *run) addPartition(f fault) bool {
	midWrite := r.stopWorker(f)
	r.sleep(2 * time.Second) // The others take over, in a rebalance that would show them the partition.
	r.growTopic()
	r.start(r.workers[f.victim])
	return midWrite
}

// growTopic returns once the new partition has records.
func (r *run) growTopic() {
	r.topicTurn.Lock()
	defer r.topicTurn.Unlock()
	count := r.partitions.Load() + 1
	if err := r.createTable(count - 1); err != nil {
		r.Error(err)
		return
	}
	if !r.await(patience, func() bool {
		ctx, cancel := r.briefly()
		defer cancel()
		answers, err := r.kafka.Admin().UpdatePartitions(ctx, int(count), topic)
		// The partition is there already if the answer to an earlier attempt was lost.
		return err == nil && (answers.Error() == nil || errors.Is(answers.Error(), kerr.InvalidPartitions))
	}) {
		r.Errorf("the topic did not grow to %d partitions", count)
		return
	}
	r.partitions.Store(count)
	if !r.await(patience, func() bool { return r.lastWritten.Load() == count-1 }) {
		r.Errorf("nothing was written to partition %d", count-1)
	}
}

// killPooler kills PgBouncer and starts it again, while a transaction is open if it can.
func (r *run) killPooler(f fault) bool {
	r.poolerTurn.Lock()
	defer r.poolerTurn.Unlock()
	return r.workers[f.victim%pooledWorkers].ambush(pick(f, postgresRows, postgresCommit), soon, func() {
		if output, err := exec.Command(os.Getenv("HOLDFAST_TEST_PGBOUNCER_RESTART")).CombinedOutput(); err != nil {
			r.Errorf("restarting PgBouncer: %v\n%s", err, output)
		}
	})
}
