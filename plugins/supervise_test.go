package plugins

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestACrashIsExplainedAndSurvived(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		r := openRig(t, Launch{Source: source})
		r.Assigned([]connectors.TopicPartition{{Topic: "orders", Partition: 4}})
		for range 3 {
			testenv.Eventually(t, "the assignment", func() bool { return r.do("owned", "").Message == "[{orders 4}]" })
			expect(t, r.do("panic", "2"), wire.Crashed, "panic: boom 2")
		}
		expect(t, r.do("", ""), wire.Delivered)
		status := r.Status()
		if !status.Up || status.Restarts != 3 || status.Error != "" {
			t.Errorf("%+v", status)
		}
		mentions(t, status.LastExit, "panic: boom 2")
		mentions(t, status.Stderr, "panic: boom 2", "scriptedSink")
		if count := strings.Count(r.log.String(), "the sink is down"); count != 1 {
			t.Errorf("a lasting condition was logged %d times", count)
		}
	})
}

func TestAnExitGivesItsStatusAndLastLine(t *testing.T) {
	expect(t, openRig(t, Launch{Source: self()}).do("exit", ""), wire.Crashed, "exit status 3: out of disk")
}

func TestADeathWhileIdleBlamesNoBatch(t *testing.T) {
	r := openRig(t, Launch{Source: self()})
	_ = syscall.Kill(r.Status().PID, syscall.SIGKILL)
	testenv.Eventually(t, "the death", func() bool { return r.Status().LastExit != "" })
	expect(t, r.do("", ""), wire.Delivered)
	mentions(t, r.Status().LastExit, "signal: killed")
}

func shortenGrace(t *testing.T) {
	usual := grace
	grace = 300 * time.Millisecond
	t.Cleanup(func() { grace = usual })
}

func TestAHungSinkIsReplaced(t *testing.T) {
	shortenGrace(t)
	bothWays(t, func(t *testing.T, source Source) {
		r := openRig(t, Launch{Source: source})
		expect(t, r.Write(t.Context(), request("hang", ""), time.Millisecond), wire.Crashed, "hung")
		r.cue("go")
		expect(t, r.do("", ""), wire.Delivered)
	})
}

func TestAFrozenPluginIsReplaced(t *testing.T) {
	shortenGrace(t)
	r := openRig(t, Launch{Source: self()})
	_ = syscall.Kill(r.Status().PID, syscall.SIGSTOP)
	expect(t, r.Write(t.Context(), request("", strings.Repeat("x", 8<<20)), time.Millisecond), wire.Crashed, "hung")
	expect(t, r.do("", ""), wire.Delivered)
}

func TestAnOutageAtOpenIsWaitedOut(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		r := startRig(t, Launch{Source: source}, "outage")
		testenv.Eventually(t, "a failure", func() bool { return r.Status().Error != "" })
		expect(t, r.Write(t.Context(), request("", ""), time.Millisecond), wire.Retry, "connection refused")
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := r.Ready(ended); !errors.Is(err, context.Canceled) || r.Up() {
			t.Errorf("Ready: %v", err)
		}

		_ = os.Remove(r.dir + "/outage")
		expect(t, r.do("", ""), wire.Delivered)
		info, err := r.Ready(within(t))
		if err != nil || !info.SinglePartition || !info.Idempotent || r.Status().Restarts != 0 {
			t.Errorf("%+v, %v, %+v", info, err, r.Status())
		}
	})
}

func TestAFatalOpenIsFinal(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		_, err := startRig(t, Launch{Source: source}, "forbidden").Ready(within(t))
		mentions(t, err, `wrong password "********"`)

		r := openRig(t, Launch{Source: source})
		r.cue("forbidden")
		expect(t, r.do("panic", ""), wire.Crashed)
		expect(t, r.do("", ""), wire.Fatal, "wrong password")
		if status := r.Status(); !status.fatal || status.Up || status.PID != 0 {
			t.Errorf("%+v", status)
		}
	})
}

func TestCloseWaitsForWritesAndEndsTheProcess(t *testing.T) {
	everyWay(t, func(t *testing.T, source Source) {
		r := openRig(t, Launch{Source: source})
		pid := r.Status().PID
		answer, closed := make(chan wire.Result), make(chan error)
		go func() { answer <- r.do("hang", "") }()
		testenv.Eventually(t, "the write", func() bool { return exists(r.dir, "writing") })
		go func() { closed <- r.Close(within(t)) }()
		testenv.Eventually(t, "the closing", func() bool { return !r.Up() })
		if exists(r.dir, "closed") {
			t.Error("closed during a write")
		}
		r.cue("go")
		expect(t, <-answer, wire.Delivered)
		if err := <-closed; err != nil || !exists(r.dir, "closed") || pid != 0 && !gone(pid) {
			t.Errorf("Close: %v", err)
		}
		expect(t, r.do("", ""), wire.Retry, "closed")
	})
}

func TestCloseKillsAtItsDeadlineAndBlamesNoBatch(t *testing.T) {
	r := openRig(t, Launch{Source: self()})
	pid, answer := r.Status().PID, make(chan wire.Result)
	go func() { answer <- r.do("hang", "") }()
	testenv.Eventually(t, "the write", func() bool { return exists(r.dir, "writing") })
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := r.Close(ctx); !errors.Is(err, context.DeadlineExceeded) || !gone(pid) {
		t.Errorf("Close: %v", err)
	}
	expect(t, <-answer, wire.Retry)
}

func TestCloseKillsASinkThatWillNotClose(t *testing.T) {
	r := openRig(t, Launch{Source: self()})
	r.cue("stall")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	mentions(t, r.Close(ctx), "did not close in time")
}

func TestCloseEndsAPluginThatIsStillStarting(t *testing.T) {
	dir := t.TempDir()
	r := startRig(t, Launch{Source: Binary(script(t, "touch '"+dir+"/started'; exec sleep 600"))})
	testenv.Eventually(t, "the start", func() bool { return exists(dir, "started") })
	if err := r.Close(within(t)); err != nil {
		t.Error(err)
	}
	_, err := r.Ready(within(t))
	mentions(t, err, "closed")
}

func TestAReplacedBinary(t *testing.T) {
	run := "exec '" + self().path + "'"
	replaced := func(t *testing.T, pinned bool, replacement string) *rig {
		l := Launch{Source: Binary(script(t, run))}
		if content, _ := os.ReadFile(l.Source.path); pinned {
			l.SHA256 = fmt.Sprintf("%X", sha256.Sum256(content))
		}
		r := openRig(t, l)
		rewrite(t, l.Source.path, replacement)
		expect(t, r.do("exit", ""), wire.Crashed)
		return r
	}
	t.Run("is used at the next launch", func(t *testing.T) {
		expect(t, replaced(t, false, "NEW=yes "+run).do("env", "NEW"), wire.Rejected, "=yes")
	})
	t.Run("must match the pin", func(t *testing.T) {
		expect(t, replaced(t, true, "NEW=yes "+run).do("", ""), wire.Fatal, "checksum", "sink.sha256")
	})
	t.Run("must still be idempotent", func(t *testing.T) {
		expect(t, replaced(t, false, "TEST_FORGETFUL=1 "+run).do("", ""), wire.Fatal, "not idempotent")
	})
	t.Run("may be broken for a while", func(t *testing.T) {
		r := replaced(t, false, "exit 9")
		testenv.Eventually(t, "a failed launch", func() bool { return strings.Contains(r.Status().Error, "exit status 9") })
		rewrite(t, r.launcher.Source.path, run)
		expect(t, r.do("", ""), wire.Delivered)
	})
}
