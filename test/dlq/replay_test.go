package dlq

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// deadLetter has a worker run until it has settled the values.
func (s *scene) deadLetter(values ...string) {
	s.Helper()
	var last *kgo.Record
	for _, value := range values {
		last = &kgo.Record{Topic: s.topic, Value: []byte(value)}
		s.kafka.Produce(last)
	}
	s.worker.Start()
	testenv.Eventually(s, "the worker's commit", func() bool {
		offset, _ := s.kafka.Committed(s.group, s.topic, 0)
		return offset == last.Offset+1
	})
	if code := s.worker.Stop(); code != 0 {
		s.Fatalf("the worker exited with %d", code)
	}
}

func TestReplayOfAWorkersLetters(t *testing.T) {
	keys := []string{"value: {format: json}", "aggregation: {max_wait: 10ms}", "transforms: [{insert_metadata: {at: offset}}]"}
	s := newScene(t, keys...)
	s.kafka.CreateTopic(s.topic, 1)
	s.http.Refuse("bad", 422)
	s.deadLetter(`{"a":"good"}`, `{"a":"bad"}`, `{"a":`, `{"a":"bad too"}`, `{"a":"bad and unwanted"}`)
	s.configure(keys[0], `transforms: [{drop_if: 'value.a contains "unwanted"'}, {insert_metadata: {at: offset}}]`)

	requests := s.http.Requests()
	s.replay(counts{Replayed: 2, Dropped: 1, FailedAgain: 1}, "--dry-run")
	if s.http.Requests() != requests || s.kafka.ReadAll(s.receiptsTopic()) != nil {
		t.Fatal("the dry run wrote something")
	}

	s.http.Refuse("too", 422)
	s.want(s.replay(counts{Replayed: 1, Dropped: 1, FailedAgain: 2}), `{"a":"bad","at":1}`)
	s.http.Answer(nil)
	s.run(exitFailedAgain, "replay").wantText("may overwrite newer", "1 replayed, 1 failed again, 2 replayed before", s.topic+"/0@2", "Undecodable")
	s.want(s.http.Lines()[2:], `{"a":"bad too","at":3}`)

	if listed := s.list(); listed.Letters != 4 || listed.Replayed != 3 {
		t.Fatalf("got %+v", listed)
	}
	if offset, _ := s.kafka.Committed(s.group, s.topic, 0); offset != 5 || len(s.kafka.ReadAll(s.topic)) != 5 {
		t.Fatal("the replay changed the source topic or the connector's commit")
	}
}

func TestLaterReplaysTakeExactlyTheRest(t *testing.T) {
	s := newScene(t)
	letters, neighbour := s.letters(30), s.letter(99, "the neighbour's")
	neighbour.Connector = "neighbour"
	s.post(1, letters[:15]...)
	s.post(0, append(letters[15:], neighbour)...)

	s.http.Refuse("7", 422)
	first := s.replay(counts{Replayed: 13, FailedAgain: 2}, "--offset", "5-19")
	s.want(first, slices.Concat(values(5, 7), values(8, 17), values(18, 20))...)
	s.http.Answer(nil)
	s.want(s.replay(counts{Replayed: 17, AlreadyReplayed: 13}), slices.Concat(values(0, 5), []string{"v7", "v17"}, values(20, 30))...)
	s.want(s.replay(counts{AlreadyReplayed: 30}))

	// What --again forgets stays forgotten, and it forgets only what it selects.
	s.http.Refuse("v3", 422)
	s.want(s.replay(counts{Replayed: 30}, "--again", "--dry-run"))
	s.want(s.replay(counts{Replayed: 1, FailedAgain: 1}, "--again", "--offset", "2-3"), "v2")
	s.http.Answer(nil)
	s.want(s.replay(counts{Replayed: 2, AlreadyReplayed: 29}, "--any-connector"), "v3", "the neighbour's")

	// Another connector's replays are its own.
	s.group = s.kafka.Name("group")
	s.configure()
	if listed := s.list(); listed.Replayed != 0 {
		t.Fatalf("got %+v", listed)
	}
}

// The first replay takes more than one round.
func TestScatteredFailuresAreRemembered(t *testing.T) {
	s := newScene(t, "^memory_limit: 1MiB", "value: {format: json}", "aggregation: {max_bytes: 64KiB}")
	letters := s.letters(2000)
	var numbers, words []string
	for i, letter := range letters {
		if i%2 == 0 {
			letter.Record.Value = fmt.Append(nil, i)
			numbers = append(numbers, string(letter.Record.Value))
		} else {
			words = append(words, string(letter.Record.Value))
		}
	}
	s.post(0, letters...)
	s.want(s.replay(counts{Replayed: 1000, FailedAgain: 1000}), numbers...)
	s.configure()
	s.want(s.replay(counts{Replayed: 1000, AlreadyReplayed: 1000}), words...)
}

func TestARecordWithTwoLettersIsReplayedOnce(t *testing.T) {
	s := newScene(t)
	later := s.letter(1, "twice")
	later.Message = "another cause"
	s.post(0, s.letter(0, "thrice"), s.letter(1, "twice"), s.letter(0, "thrice"), later)
	s.post(1, s.letter(0, "thrice"), s.letter(0, "from the topic made again"))

	s.want(s.replay(counts{Replayed: 1}, "--cause", "another"), "twice")
	s.want(s.replay(counts{Replayed: 2, Repeats: 2, AlreadyReplayed: 2}), "thrice", "from the topic made again")
	s.want(s.replay(counts{AlreadyReplayed: 6}))
	if listed := s.list(); listed.Replayed != 6 || listed.Repeats != 3 {
		t.Fatalf("got %+v", listed)
	}
}

func TestTheStrategySeesLettersInOffsetOrder(t *testing.T) {
	s := newScene(t, "aggregation: {strategy: latest_per_key}")
	letters := []*dlq.Letter{s.letter(9, "a new"), s.letter(2, "a old"), s.letter(5, "b old"), s.letter(7, "b bad")}
	for _, letter := range letters {
		letter.Record.Key = letter.Record.Value[:1]
	}
	s.post(0, letters...)
	s.http.Refuse("bad", 422)
	s.want(s.replay(counts{Replayed: 2, FailedAgain: 2}), "a new")
	s.http.Answer(nil)
	s.want(s.replay(counts{Replayed: 2, AlreadyReplayed: 2}), "b bad")
}

func TestTheSinkGetsTheOriginalRecord(t *testing.T) {
	s := newScene(t, `sink: {plugin: http, config: {url: "$URL", format: envelope}}`)
	letter := s.letter(41, "value")
	letter.Record.Partition, letter.Record.Headers = 6, []connectors.Header{{Key: "trace", Value: []byte("abc")}}
	s.post(0, letter)
	s.kafka.Produce(&kgo.Record{Topic: s.dlq, Partition: 1, Value: []byte("as Connect writes it by default")})

	var got []string
	for _, line := range s.replay(counts{Replayed: 2}) {
		var envelope struct {
			Topic             string
			Partition, Offset int
		}
		if err := json.Unmarshal([]byte(line), &envelope); err != nil || strings.Contains(line, "errors.") {
			t.Fatalf("%v: %s", err, line)
		}
		got = append(got, fmt.Sprint(envelope, strings.Contains(line, "trace")))
	}
	slices.Sort(got)
	s.want(got, fmt.Sprintf("{%s 1 0} false", s.topic), fmt.Sprintf("{%s 6 41} true", s.topic))
}

func TestAbsurdCoordinatesLoseNoLetter(t *testing.T) {
	s := newScene(t)
	s.post(0, s.letter(math.MinInt64, "least"), s.letter(-1, "negative"), s.letter(math.MaxInt64, "greatest"))
	s.want(s.replay(counts{Replayed: 3}), "least", "negative", "greatest")
}

func TestReceiptsOfAnEarlierTopicCountForNothing(t *testing.T) {
	s := newScene(t)
	s.post(0, s.letter(0, "old"))
	s.replay(counts{Replayed: 1})
	s.kafka.DeleteTopic(s.dlq)
	s.kafka = testenv.KafkaAt(t, s.kafka.Brokers...) // the old client keeps the old topic's id
	s.kafka.CreateTopic(s.dlq, 2, "retention.ms=-1")
	s.post(0, s.letter(1, "new"))
	s.want(s.replay(counts{Replayed: 1}), "new")
}

func TestNothingIsSentThatCouldNotBeRemembered(t *testing.T) {
	s := newScene(t)
	s.post(0, s.letter(0, "v0"))
	s.worker.Rewrite(strings.Replace(s.config(), "dlq: {", "dlq: {create: false, ", 1))
	s.run(1, "replay").wantText(s.receiptsTopic(), "set dlq.create")

	s.kafka.CreateTopic(s.receiptsTopic(), 1)
	s.kafka.Produce(&kgo.Record{Topic: s.receiptsTopic(), Value: []byte(`{"version":2,"offsets":"of another shape"}`)})
	s.run(1, "replay").wantText("version 2", "newer Holdfast")
	s.run(0, "list").wantText("cannot tell which letters were replayed", "1 letter")
	s.want(s.http.Lines())
}
