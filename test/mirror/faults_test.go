//go:build real

package mirror

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/debeziumrig"
	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// faults strikes at a replica's two workers, and at its source.
type faults struct {
	*replica
	source *debeziumrig.Connect
	// meanwhile makes more changes, while a fault lasts.
	meanwhile func()
	// inWrite counts the faults that came while a worker had a transaction open.
	inWrite int
}

// faultKinds are taken in turn. The short run has the first four.
var faultKinds = []struct {
	name   string
	strike func(*faults, *harness.Worker)
}{
	{"worker killed", (*faults).kill},
	{"worker and plugin frozen", (*faults).freezeAll},
	{"offsets rewound", (*faults).rewind},
	{"worker killed", (*faults).kill},
	{"worker frozen", (*faults).freezeWorker},
	{"Debezium killed", (*faults).killSource},
	{"worker and plugin frozen", (*faults).freezeAll},
}

// aim waits a little for a transaction that has written something.
func (f *faults) aim() {
	const writing = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
	for start := time.Now(); time.Since(start) < 2*time.Second; time.Sleep(time.Millisecond) {
		if f.has(writing) {
			f.inWrite++
			return
		}
	}
}

func (f *faults) awaitMembers(count int) {
	testenv.Eventually(f.t, "a group of "+strconv.Itoa(count), func() bool {
		groups, err := f.kafka.Admin().DescribeGroups(f.t.Context(), f.group)
		group := groups[f.group]
		return err == nil && len(group.Members) == count && (count == 0 || group.State == "Stable")
	})
}

func (f *faults) kill(w *harness.Worker) {
	w.Kill()
	f.meanwhile()
	f.awaitMembers(1)
	w.Start()
}

func (f *faults) freezeWorker(w *harness.Worker) { f.freeze(w.PID()) }

func (f *faults) freezeAll(w *harness.Worker) {
	pids := []int{w.PID()}
	children, err := exec.CommandContext(f.t.Context(), "pgrep", "-P", strconv.Itoa(w.PID())).Output()
	must(f.t, err)
	for child := range strings.FieldsSeq(string(children)) {
		pid, err := strconv.Atoi(child)
		must(f.t, err)
		pids = append(pids, pid)
	}
	f.freeze(pids...)
}

// freeze lasts until the other worker has had the partitions for a while, and newer changes for them.
func (f *faults) freeze(pids ...int) {
	for _, pid := range pids {
		must(f.t, syscall.Kill(pid, syscall.SIGSTOP))
		defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	}
	f.meanwhile()
	f.awaitMembers(1)
	time.Sleep(2 * time.Second)
}

// rewind sends each partition back by a different share of its records, or all the way.
func (f *faults) rewind(*harness.Worker) {
	f.stop()
	f.meanwhile()
	f.awaitMembers(0)
	commits, err := f.kafka.Admin().FetchOffsets(f.t.Context(), f.group)
	must(f.t, err)
	var earlier kadm.Offsets
	commits.Each(func(commit kadm.OffsetResponse) {
		earlier.AddOffset(commit.Topic, commit.Partition, commit.At*int64(commit.Partition)/4, -1)
	})
	must(f.t, f.kafka.Admin().CommitAllOffsets(f.t.Context(), f.group, earlier))
	for _, w := range f.workers {
		w.Start()
	}
}

// killSource makes Debezium send again what it had sent since it last saved its position.
func (f *faults) killSource(*harness.Worker) {
	must(f.t, f.source.Kill())
	f.meanwhile()
	must(f.t, f.source.Start())
}
