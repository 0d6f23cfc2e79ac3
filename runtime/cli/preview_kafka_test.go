package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/runtime"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

func brokersOf(cluster *testenv.Cluster) string {
	return "^kafka: {brokers: [" + strings.Join(cluster.Brokers, ", ") + "]}"
}

func (r previewed) origins() (origins []string) {
	for _, record := range r.Records {
		origins = append(origins, record.Origin)
	}
	return origins
}

func originsOf(records []*kgo.Record) (origins []string) {
	for _, r := range records {
		origins = append(origins, fmt.Sprintf("%s/%d@%d", r.Topic, r.Partition, r.Offset))
	}
	return origins
}

// addSink gives the project the sink "memory", and returns how often it was opened and what it got.
func (p *project) addSink() (state func() (opened int, values []string)) {
	var mu sync.Mutex
	var opened int
	var values []string
	runtime.WithSink(connectors.Plugin[struct{}]{Name: "memory", Open: func(context.Context, struct{}) (connectors.Sink, error) {
		mu.Lock()
		defer mu.Unlock()
		opened++
		return connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
			mu.Lock()
			defer mu.Unlock()
			for _, r := range batch.Records {
				values = append(values, string(r.Value))
			}
			return nil
		}), nil
	}})(&p.setup)
	return func() (int, []string) {
		mu.Lock()
		defer mu.Unlock()
		return opened, slices.Clone(values)
	}
}

func TestAPreviewOnlyReads(t *testing.T) {
	t.Parallel()
	cluster := testenv.FakeKafka(t, kfake.AllowAutoTopicCreation())
	topic := cluster.Topic(1)
	cluster.Produce(&kgo.Record{Topic: topic, Value: []byte("{}")}, &kgo.Record{Topic: topic, Value: []byte("malformed")})
	var mu sync.Mutex
	asked := map[kmsg.Key]bool{}
	cluster.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		asked[kmsg.Key(request.Key())] = true
		return nil, nil, false
	})
	wantNoTrace(t, cluster, topic, func() {
		mu.Lock()
		defer mu.Unlock()
		for key := range asked {
			if !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch}, key) || !asked[kmsg.Fetch] {
				t.Errorf("the preview sent %s", key.Name())
			}
		}
	})
}

// wantNoTrace previews a topic with one good record and one bad, under exactly-once and beside a topic that is missing.
func wantNoTrace(t *testing.T, cluster *testenv.Cluster, topic string, afterwards func()) {
	absent, dlq, group := cluster.Name("absent"), cluster.Name("dlq"), cluster.Name("group")
	p := newProject(t, brokersOf(cluster), asJSON, "topics: ["+topic+", "+absent+"]", "group: "+group, "dlq: {topic: "+dlq+"}", "delivery: {guarantee: exactly_once}")
	sink := p.addSink()
	stdout, stderr := p.run(0, "preview")
	afterwards()
	p.wantParts(stdout+stderr, "1 sent, 1 dead letter", "note: the topic "+absent+" does not exist")

	topics, err := cluster.Admin().ListTopics(t.Context())
	if err != nil || topics.Has(absent) || topics.Has(dlq) || len(cluster.ReadAll(topic)) != 2 {
		t.Errorf("the topics are %v: %v", topics.Names(), err)
	}
	if groups, err := cluster.Admin().ListGroups(t.Context()); err != nil || slices.Contains(groups.Groups(), group) {
		t.Errorf("the groups are %v: %v", groups.Groups(), err)
	}
	if opened, _ := sink(); opened > 0 {
		t.Error("the sink was opened")
	}
}

func TestAPreviewTakesTheNewestRecordsOfAllItsTopics(t *testing.T) {
	t.Parallel()
	cluster := testenv.FakeKafka(t)
	for _, name := range []string{"shop-a", "shop-b", "shop-empty", "shop-dlq", "workshop-c"} {
		cluster.CreateTopic(name, 2)
	}
	var records []*kgo.Record
	began := time.Now().Add(-time.Hour)
	for i := range 40 {
		records = append(records, &kgo.Record{Topic: []string{"shop-a", "shop-b", "shop-b"}[i%3], Partition: int32(i % 2), Timestamp: began.Add(time.Duration(i) * 200 * time.Millisecond)})
	}
	cluster.Produce(append(records, &kgo.Record{Topic: "shop-dlq"}, &kgo.Record{Topic: "workshop-c"})...)

	result := newProject(t, brokersOf(cluster), "topics_regex: 'shop-.*'", "dlq: {topic: shop-dlq}").preview("-n", "7")
	if got, want := result.origins(), originsOf(records[33:]); !slices.Equal(got, want) || len(result.Writes) != 3 {
		t.Errorf("got %v in %d writes, want %v in 3", got, len(result.Writes), want)
	}

	p := newProject(t, brokersOf(cluster), "topics: [shop-empty]", asJSON, "transforms: [{mask: [a]}]")
	if stdout, stderr := p.run(0, "preview"); !strings.Contains(stdout, "no records") || stderr != "" {
		t.Errorf("got %s%s", stdout, stderr)
	}
	for keys, want := range map[string]string{"topics: [absent]": "none of the connector's topics exists", "topics_regex: absent": "no topic that this user may see matches"} {
		_, stderr := newProject(t, brokersOf(cluster), keys).run(exitFailed, "preview")
		p.wantParts(stderr, want)
	}
	_, stderr := newProject(t, "^kafka: {brokers: ['${UNSET_BROKERS}']}").run(exitUsage, "preview")
	p.wantParts(stderr, "UNSET_BROKERS")
}

func TestAPreviewDecodesWithTheRegistry(t *testing.T) {
	t.Parallel()
	wantRegistryUsed(t, []byte("not avro"))
}

// wantRegistryUsed previews a sound value and one that must be a dead letter.
func wantRegistryUsed(t *testing.T, bad []byte) {
	registry := srfake.New()
	defer registry.Close()
	id, _, err := registry.RegisterSchema("s", sr.Schema{Schema: `{"type":"record","name":"r","fields":[{"name":"pin","type":"int"}]}`})
	if err != nil {
		t.Fatal(err)
	}
	cluster := testenv.FakeKafka(t)
	topic, known := cluster.Topic(1), []byte{0, 0, 0, 0, byte(id), 14}
	cluster.Produce(&kgo.Record{Topic: topic, Value: known}, &kgo.Record{Topic: topic, Value: bad})
	kafka := strings.Replace(brokersOf(cluster), "]}", "], schema_registry: {url: '"+registry.URL()+"'}}", 1)
	p := newProject(t, kafka, "topics: ["+topic+"]", "value: {format: avro}", "transforms: [{mask: [pin]}]")
	stdout, _ := p.run(0, "preview")
	p.wantParts(stdout, "value.pin: 7 -> 0", "1 sent, 1 dead letter")

	encoded := "- value_base64: " + base64.StdEncoding.EncodeToString(known) + "\n"
	stdout, _ = p.run(0, "preview", "--samples", p.write("s.yaml", encoded))
	p.wantParts(stdout, "value.pin: 7 -> 0")
	_, stderr := p.run(exitUsage, "preview", "--samples", p.write("s.yaml", encoded+"- value: {pin: 1}"))
	p.wantParts(stderr, "s.yaml:2: line 2 gives a value decoded, and line 1 gives one as avro bytes")

	// An outage makes no letters.
	registry.Close()
	_, stderr = p.run(exitFailed, "preview", "--samples", p.write("s.yaml", encoded), "--retry-for", "1ms")
	p.wantParts(stderr, topic+"/0@0: gave up on the schema registry")
}

func TestAPreviewReadsPastGaps(t *testing.T) {
	t.Parallel()
	wantGapsPassed(t, testenv.FakeKafka(t))
}

func wantGapsPassed(t *testing.T, cluster *testenv.Cluster) {
	visible := func(r *kgo.Record) bool { return !strings.HasPrefix(string(r.Value), "hidden") }
	for _, topic := range []string{cluster.TransactionalTopic(false), cluster.TransactionalTopic(true), cluster.CompactedTopic()} {
		all := cluster.ReadAll(topic)
		committed := slices.DeleteFunc(slices.Clone(all), func(r *kgo.Record) bool { return !visible(r) })
		for isolation, records := range map[string][]*kgo.Record{"read_committed": committed, "read_uncommitted": all} {
			p := newProject(t, brokersOf(cluster), "topics: ["+topic+"]", "isolation: "+isolation)
			for _, limit := range []int{1, 6, 1000} {
				want := originsOf(records[max(0, len(records)-limit):])
				if got := p.preview("-n", fmt.Sprint(limit)).origins(); !slices.Equal(got, want) {
					t.Errorf("%s, limit %d: got %v, want %v", isolation, limit, got, want)
				}
			}
		}
	}
}

func TestAWorkerDeliversWhatThePreviewShowed(t *testing.T) {
	t.Parallel()
	cluster := testenv.FakeKafka(t)
	topic := cluster.Topic(1)
	var records []*kgo.Record
	for i := range 90 {
		value := fmt.Sprintf(`{"id":%d,"order":%d,"amount":"%d.1","last":%t}`, i-i%7/6, i%3, i, i%11 == 0 || i >= 87)
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value[:len(value)-i%23/22])})
	}
	cluster.Produce(records...)
	p := newProject(t, brokersOf(cluster), "^admin: {listen: 'off'}", "^log: {level: error}", "topics: ["+topic+"]", asJSON, "dlq: {topic: dlq}", "commit_interval: 10ms",
		"transforms: [{drop_if: 'value.id == 40'}, {cast: {amount: float64}}]",
		"aggregation: {dedupe: {by: value.id}, group_by: [{expr: value.order}], close_when: value.last, max_records: 7, max_wait: 1h, "+
			"merge: '{ids: map(records, .value.id), total: sum(records, .value.amount), by: closed_by, partial: partial}'}")
	sink := p.addSink()
	want := p.preview("-n", "90").values(t)

	ctx, stop := context.WithCancel(t.Context())
	cfg, err := p.setup.Load(ctx, p.dir+"/holdfast.yaml")
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- runtime.Run(ctx, cfg, func(setup *supervisor.Setup) { *setup = p.setup }) }()
	testenv.Eventually(t, "the commit", func() bool { offset, _ := cluster.Committed("holdfast-c", topic, 0); return offset == 90 })
	if stop(); <-stopped != nil {
		t.Error("the worker failed")
	}
	_, got := sink()
	if slices.Sort(got); len(want) < 15 || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the sink got %v\nthe preview showed %v", got, want)
	}
}
