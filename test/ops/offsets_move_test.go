package ops

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func isIn(state status.State) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.State == state }
}

func (s *scene) wantCommit(partition int32, want int64) {
	s.Helper()
	if got, _ := s.kafka.Committed(s.group("c"), s.topic, partition); got != want {
		s.Fatalf("partition %d has the commit %d, want %d", partition, got, want)
	}
}

func TestOffsetsAreShownAndMoved(t *testing.T) {
	s := newScene(t, 2)
	for i, value := range []string{"a", "b", "c"} {
		s.kafka.Produce(&kgo.Record{Topic: s.topic, Value: []byte(value), Timestamp: time.Now().Add(time.Duration(i-3) * time.Hour)})
	}
	w := s.start(s.connector("c"))
	s.awaitCommit("c", 0, 3)
	s.run(w, "offsets c", 0, s.topic+"/0 3 0 3 0", "lag 0 in 2 partitions")

	for line, want := range map[string]string{
		"--to 1":                        "an offset belongs to one partition",
		"--to 4 --partition 0":          "4 is outside the log",
		"--to latest --partition 0,2":   "no partition 2",
		"--to latest --topic elsewhere": `no topic "elsewhere"`,
		"--to 2999-01-01T00:00:00Z":     "in the future",
	} {
		s.run(w, "offsets c "+line, 1, want, "no offset has changed")
	}
	s.run(w, "offsets c --to yesterday", 2, "earliest, latest")
	s.run(w, "offsets c --to latest --topic=", 2, "--topic is empty")
	s.run(w, "offsets c --to 150m --dry-run", 0, s.topic+"/0 3 0 3 0 1 0 2", "2 records would be DELIVERED AGAIN", "no record is as late as that time in 1 partition")
	if stops := strings.Count(w.Log(), "connector started"); stops != 1 {
		t.Fatalf("a refusal or a dry run restarted the connector:\n%s", w.Log())
	}

	s.run(w, "offsets c --to 150m", 0, "moved 2 partitions", "2 records will be DELIVERED AGAIN")
	s.wantList("delivered", s.http.AwaitLines(5), "a", "b", "c", "b", "c")

	s.call(w, "PUT /connectors/c/pause", http.StatusAccepted)
	s.run(w, "offsets c --to earliest", 0, "was paused, and stays so")
	w.Await("c", "the pause", isIn(status.Paused))
	s.run(w, "offsets c --to 2 --partition 0 --json", 0, `"skipped": 2`, `"moved": true`)
	s.call(w, "PUT /connectors/c/resume", http.StatusAccepted)
	s.wantList("delivered", s.http.AwaitLines(6)[5:], "c")
}

func TestAMoveMendsACommitThatTheLogHasPassed(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a", "b", "c", "d")
	var commit, trim kadm.Offsets
	commit.AddOffset(s.topic, 0, 1, -1)
	trim.AddOffset(s.topic, 0, 3, -1)
	if err := s.kafka.Admin().CommitAllOffsets(t.Context(), s.group("c"), commit); err != nil {
		t.Fatal(err)
	}
	if _, err := s.kafka.Admin().DeleteRecords(t.Context(), trim); err != nil {
		t.Fatal(err)
	}
	w := s.start(s.connector("c"))
	w.Await("c", "the failure", hasFailed)
	s.run(w, "offsets c", 0, "1 (not in the log) 3 4 1")
	s.run(w, "offsets c --to earliest", 0, "moved 1 partition")
	s.wantList("delivered", s.http.AwaitLines(1), "d")
}

func TestAMoveOfOnePartitionLeavesTheOthersAtLatest(t *testing.T) {
	s := newScene(t, 2)
	s.produce(0, "wanted")
	s.produce(1, "old")
	// The sink cannot open, so the connector never joins and commits nothing.
	w := s.start(strings.Replace(s.connector("c", "start_from: latest", "sink: {plugin: http, config: {url: 'https://localhost', tls: {ca_file: missing.pem}}}"),
		"topics: ["+s.topic+"]", "topics_regex: '"+s.topic+"'", 1))
	w.Await("c", "the failure", hasFailed)
	s.run(w, "offsets c", 0, s.topic+"/1 none 0 1 0")
	s.run(w, "offsets c --to earliest --partition 0", 0, "also commits the end of 1 other partition")
	s.wantCommit(0, 0)
	s.wantCommit(1, 1)
}

func TestAMoveIsRefusedWhileAStrangerIsInTheGroup(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a")
	here, _ := s.start(s.connector("c")), s.start(s.connector("c"))
	s.awaitCommit("c", 0, 1)
	testenv.Eventually(t, "the refusal", func() bool {
		output, code := here.Command("offsets", "c", "--to", "earliest", "--dry-run")
		return code == 1 && strings.Contains(output, "a member that this worker cannot stop")
	})
	s.run(here, "offsets c --to earliest", 1, "shares no fleet", "no offset has changed")
	s.wantCommit(0, 1)
}

func TestAMoveThatKafkaRefusesPutsTheStateBack(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	s.produce(0, "a")
	w := s.start(s.connector("c"))
	s.awaitCommit("c", 0, 1)
	s.kafka.Fake.ControlKey(kmsg.OffsetCommit.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		commit := r.(*kmsg.OffsetCommitRequest)
		if commit.MemberID != "" {
			return nil, nil, false
		}
		response := commit.ResponseKind().(*kmsg.OffsetCommitResponse)
		refused := []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: kerr.GroupAuthorizationFailed.Code}}
		response.Topics = []kmsg.OffsetCommitResponseTopic{{Topic: s.topic, Partitions: refused}}
		return response, nil, true
	})
	s.run(w, "offsets c --to earliest", 1, "missing ACL", "nothing has changed")
	w.Await("c", "its partition", owns(1))
}

// holdAWrite produces a record, and keeps its write waiting until release is called. A drain waits for it too.
func (s *scene) holdAWrite(partition int32, value string) (release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	s.http.Answer(func([]string) int {
		close(arrived)
		<-released
		return http.StatusOK
	})
	s.produce(partition, value)
	<-arrived
	s.http.Answer(nil)
	release = sync.OnceFunc(func() { close(released) })
	s.Cleanup(release)
	return release
}

func TestAMoveOutlivesItsCaller(t *testing.T) {
	s := newScene(t, 1)
	w := s.start(s.connector("c"))
	release := s.holdAWrite(0, "a")
	caller, err := net.Dial("tcp", w.Admin)
	if err != nil {
		t.Fatal(err)
	}
	const body = `{"to":"earliest"}`
	fmt.Fprintf(caller, "POST /v1/connectors/c/offsets HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s\n", len(body)+1, body)
	w.Await("c", "the drain", isIn(status.Stopping))
	caller.Close()
	release()
	s.wantList("delivered", s.http.AwaitLines(2), "a", "a")
}

func (s *scene) fleetOfTwo(top func(i int) string) (workers []*harness.Worker) {
	name := s.kafka.Name("fleet")
	for i := range 2 {
		w := harness.Start(s.T, s.kafka, top(i)+"fleet: {name: "+name+", report_interval: 100ms}\n"+file(s.connector("c")), httpSink)
		workers = append(workers, w)
	}
	for _, w := range workers {
		w.Await("c", "both workers", func(c status.Connector) bool { return c.Ready && oneEach(c, 2) })
	}
	return workers
}

func TestAMoveAndALogLevelReachAFleetOfStaticMembers(t *testing.T) {
	s := newScene(t, 2)
	s.produce(0, "a")
	s.produce(1, "a")
	workers := s.fleetOfTwo(func(i int) string { return fmt.Sprintf("  instance_id: w%d\n", i) })
	s.awaitCommit("c", 0, 1)
	s.awaitCommit("c", 1, 1)
	s.run(workers[1], "offsets c --to earliest", 0, "2 records will be DELIVERED AGAIN")
	s.http.AwaitLines(4)

	s.call(workers[0], `PUT /admin/loggers/connector.c?scope=cluster {"level":"debug"}`, http.StatusNoContent)
	s.call(workers[1], "GET /admin/loggers/connector.c", http.StatusOK, `"DEBUG"`)
}

func TestAWorkerThatStopsDuringAMoveResumesItsFleet(t *testing.T) {
	s := newScene(t, 2)
	workers := s.fleetOfTwo(func(int) string { return "" })
	var own status.Worker
	workers[1].GetJSON("/v1/status?local=true", &own)
	partition := own.Connectors[0].Partitions[0].Partition
	release := s.holdAWrite(partition, "held")

	answered := make(chan string, 1)
	go func() {
		_, body := request(workers[0].Admin, `POST /v1/connectors/c/offsets {"to":"earliest"}`)
		answered <- body
	}()
	testenv.Eventually(t, "the stop", func() bool {
		return workers[1].GetJSON("/v1/status?local=true", &own) && own.Connectors[0].State == status.Stopping
	})
	workers[0].Stop()
	<-answered
	release()
	s.produce(1-partition, "after")
	s.wantList("delivered", s.http.AwaitLines(2), "held", "after")
}
