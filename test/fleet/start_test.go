package fleet

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const password = "open sesame"

// lockedScene has a cluster that wants a login, and a worker whose password is in a file.
func lockedScene(t *testing.T, keys ...string) (s *scene, w *harness.Worker, setPassword func(string)) {
	t.Parallel()
	cluster := testenv.FakeKafka(t, kfake.SeedTopics(partitions, "t"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", password))
	// The fake would hang up, where Kafka answers.
	cluster.Fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		response := r.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return response, nil, !bytes.HasSuffix(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, []byte(password))
	})
	s = &scene{T: t, kafka: cluster, name: "f", topic: "t", group: "g", dlq: "d", http: harness.NewDestination(t)}
	w = harness.NewWorker(t, cluster, "  sasl: {mechanism: PLAIN, username: u, password: '${file:password}'}\n"+s.config("a", keys...), "./cmd/holdfast-sink-http")
	return s, w, func(text string) {
		if err := os.WriteFile(filepath.Join(filepath.Dir(w.Config), "password"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// delayFleet keeps workers from reading the fleet's topic, as brokers that have just started may.
func (s *scene) delayFleet() (delayed *atomic.Bool) {
	delayed = &atomic.Bool{}
	delayed.Store(true)
	s.kafka.Fake.ControlKey(kmsg.DescribeConfigs.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.kafka.Fake.KeepControl()
		request := r.(*kmsg.DescribeConfigsRequest)
		if !delayed.Load() || request.Resources[0].ResourceName != s.fleetTopic() {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		response.Resources = []kmsg.DescribeConfigsResponseResource{{ResourceName: s.fleetTopic(), ErrorCode: kerr.RequestTimedOut.Code}}
		return response, nil, true
	})
	return delayed
}

func TestAPauseOutlastsAWrongPasswordAtTheStart(t *testing.T) {
	s, a, setPassword := lockedScene(t, "restart: {initial: 10ms, max: 50ms}")
	setPassword(password)
	a.Start()
	a.Await("c", "it to run", runsAlone)
	s.run(a, "pause c", 0)
	a.Stop()

	setPassword("wrong")
	delayed := s.delayFleet()
	a.Start()
	s.awaitFleet(a, "the refusal", func(f status.Fleet) bool { return f.Error != "" })
	a.Await("c", "the refusal", func(c status.Connector) bool { return c.State == status.Failed })
	setPassword(password)
	if c := a.Await("c", "its partitions", sharedBy(1)); c.State != status.Starting {
		t.Errorf("it is %s before the topic has been read", c.State)
	}
	delayed.Store(false)
	a.Await("c", "the pause", everywhere(status.Paused, 1))
}

func TestAFleetTakesANewPasswordThatNoConnectorUses(t *testing.T) {
	s, a, setPassword := lockedScene(t, "kafka: {sasl: {mechanism: PLAIN, username: u, password: "+password+"}}")
	setPassword("wrong")
	a.Start()
	a.AwaitLog("wrong username or password")
	setPassword(password)
	s.awaitFleet(a, "it to recover alone", func(f status.Fleet) bool { return f.Error == "" })
}

func TestALocalPauseOutlastsTheReturnOfTheTopic(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t))
	a := s.start("a")
	a.Await("c", "it to run", runsAlone)
	s.run(a, "resume c", 0)
	a.Stop()

	wantPaused := func() {
		t.Helper()
		reports := len(s.kafka.ReadAll(s.fleetTopic()))
		testenv.Eventually(t, "more reports", func() bool { return len(s.kafka.ReadAll(s.fleetTopic())) >= reports+2 })
		if c := a.Connector("c"); c.State != status.Paused || !strings.Contains(strings.Join(c.Notices, ""), "paused with --local since") {
			t.Fatalf("it is %s, with the notices %q", c.State, c.Notices)
		}
	}
	delayed := s.delayFleet()
	a.Start()
	a.Await("c", "its partitions", sharedBy(1))
	s.run(a, "pause c --local", 0)
	delayed.Store(false)
	wantPaused()

	s.kafka.DeleteTopic(s.fleetTopic())
	testenv.Eventually(t, "the topic to be made again", func() bool {
		topics, _ := s.kafka.Admin().ListTopics(context.Background())
		return slices.Contains(topics.Names(), s.fleetTopic())
	})
	wantPaused()
	s.run(a, "resume c", 0)
	a.Await("c", "the fleet's word to override it", everywhere(status.Running, 1))
}
