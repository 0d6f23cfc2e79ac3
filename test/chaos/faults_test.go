//go:build chaos

package chaos

import (
	"os"
	"syscall"
	"time"
)

const soon = 2 * time.Second

// inDoubt are the moments at which a death leaves a write half done, or done
// and not confirmed.
var inDoubt = []*moment{httpRequest, httpRequest, postgresRows, postgresCommit, s3Upload, icebergUpload, icebergCommit}

// awaitWork gives a worker that has just come back the time to get partitions.
func (r *run) awaitWork(w *worker) {
	r.await(8*time.Second, func() bool {
		return len(w.Connector("postgres").Partitions) > 0 && len(w.Connector("s3").Partitions) > 0
	})
}

func (r *run) killWorker(f fault) bool {
	w := r.workers[f.victim]
	plugins := w.plugins("")
	if f.dice.IntN(3) == 0 {
		// A frozen plugin cannot notice its worker's death by itself.
		signalAll(syscall.SIGSTOP, w.plugins("file")...)
	}
	midWrite := w.ambush(pick(f, inDoubt...), soon, func() { w.Signal(syscall.SIGKILL) })
	r.checkExit(w, syscall.SIGKILL, plugins)
	r.sleep(f.between(0, sessionTimeout))
	r.start(w)
	return midWrite
}

func (r *run) restartWorker(f fault) bool {
	midWrite := r.stopWorker(f)
	r.start(r.workers[f.victim])
	return midWrite
}

func (r *run) stopWorker(f fault) (midWrite bool) {
	w := r.workers[f.victim]
	plugins := w.plugins("")
	midWrite = w.ambush(pick(f, inDoubt...), soon, func() { w.Signal(syscall.SIGTERM) })
	r.checkExit(w, syscall.SIGTERM, plugins)
	return midWrite
}

// freezeWorker ends on either side of the session's end. The plugins run on.
func (r *run) freezeWorker(f fault) bool {
	w := r.workers[f.victim]
	midWrite := w.ambush(pick(f, inDoubt...), soon, func() { w.Signal(syscall.SIGSTOP) })
	r.sleep(f.between(sessionTimeout/3, 2*sessionTimeout))
	w.Signal(syscall.SIGCONT)
	return midWrite
}

// freezeMidWrite freezes a worker's plugins with writes in hand, and then the
// worker, until others own its partitions. The plugins wake first, so whatever
// they then send is a former owner's.
func (r *run) freezeMidWrite(f fault) bool {
	w := r.workers[f.victim]
	r.awaitWork(w)
	midWrite := r.freezePlugins(f, w)
	r.sleep(time.Second) // the idle plugins are sent a batch meanwhile
	w.Signal(syscall.SIGSTOP)
	defer w.Signal(syscall.SIGCONT)

	frozen := time.Now()
	evicted := r.sleep(sessionTimeout) && r.awaitEviction(w, writeTimeout-sessionTimeout)
	if !evicted {
		r.note("fault %d: %s was not seen to leave its groups", f.number, w.name)
	}
	r.sleep(f.between(time.Second, 3*time.Second))
	if f.long {
		// Long enough for its successor to have to break its locks.
		r.sleep(writeTimeout + 3*time.Second - time.Since(frozen))
	}

	watches := map[*moment]func() bool{}
	for _, m := range lateMoments {
		watches[m] = w.watch(m, func() {})
	}
	signalAll(syscall.SIGCONT, w.plugins("")...)
	r.sleep(time.Second)
	for m, stop := range watches {
		if stop() && evicted {
			r.tally.add(m.name)
			r.note("fault %d: %s, out of its groups, sent %s", f.number, w.name, m.name)
		}
	}
	return midWrite
}

var lateMoments = []*moment{postgresRows, postgresClaim, s3Upload, httpRequest, icebergUpload, icebergCommit}

// freezePlugins stops Iceberg's between writing a snapshot and committing it, and
// S3's between finding a name free and uploading to it.
// PostgreSQL's stops either with its batch's row locked, so that the successor
// must wait for it, or idle, so that the successor moves far ahead.
func (r *run) freezePlugins(f fault, w *worker) (midWrite bool) {
	iceberg, s3 := w.plugins("iceberg"), w.plugins("s3")
	w.ambush(icebergSnapshot, 2*soon, func() { signalAll(syscall.SIGSTOP, iceberg...) })
	// This one waits out a rebalance or a change of leaders, when nothing is written.
	midWrite = w.ambush(s3Lookup, 4*soon, func() { signalAll(syscall.SIGSTOP, s3...) })
	if pick(f, true, false) {
		postgres := w.plugins("postgres")
		w.ambush(postgresClaim, soon, func() { signalAll(syscall.SIGSTOP, postgres...) })
	}
	signalAll(syscall.SIGSTOP, w.plugins("")...)
	return midWrite
}

// hitPlugin signals one plugin process, if need be once its worker is back.
func (r *run) hitPlugin(f fault, signal syscall.Signal) (hit *os.Process, midWrite bool) {
	w := r.workers[f.victim]
	m := pick(f, append([]*moment{{plugin: "file"}}, inDoubt...)...)
	instance := f.dice.IntN(6)
	if !r.await(patience, func() (reached bool) {
		r.awaitWork(w)
		processes := w.plugins(m.plugin)
		if len(processes) == 0 {
			return false
		}
		hit = processes[instance%len(processes)]
		if m.sent == nil {
			return signalAll(signal, hit)
		}
		// The tap cannot tell which of several processes is writing.
		midWrite = w.ambush(m, soon, func() { reached = signalAll(signal, hit) }) && len(processes) == 1
		return reached
	}) {
		r.Errorf("%s has no %s plugin running", w.name, m.plugin)
		return nil, false
	}
	r.note("fault %d: the %s plugin of %s, pid %d", f.number, m.plugin, w.name, hit.Pid)
	return hit, midWrite
}

func (r *run) killPlugin(f fault) bool {
	_, midWrite := r.hitPlugin(f, syscall.SIGKILL)
	return midWrite
}

// freezePlugin is now and then long enough for the worker to replace the plugin.
func (r *run) freezePlugin(f fault) bool {
	plugin, midWrite := r.hitPlugin(f, syscall.SIGSTOP)
	if plugin != nil {
		length := f.between(time.Second, 6*time.Second)
		if f.long {
			length += writeTimeout + 5*time.Second
		}
		r.sleep(length)
		signalAll(syscall.SIGCONT, plugin)
	}
	return midWrite
}
