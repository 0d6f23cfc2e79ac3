package fleet

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// fill sets every text in v to name the field that it is in, after a colon.
func fill(v reflect.Value, path string) (paths []string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("sink: <" + path + ">")
		return []string{path}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return fill(v.Elem(), path)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		return fill(v.Index(0), path)
	case reflect.Struct:
		for field, value := range v.Fields() {
			// A worker's own status has no tasks.
			if field.IsExported() && field.Name != "Tasks" && field.Tag.Get("json") != "-" {
				paths = append(paths, fill(value, v.Type().Name()+"."+field.Name)...)
			}
		}
	}
	return paths
}

// A text that is added to the status fails this until it is either cut or listed here.
func TestOnlyTextsThatCannotQuoteARecordArePublished(t *testing.T) {
	fit := strings.Fields(`
		Connector.Name Connector.Group Connector.Topics Connector.TopicsRegex Connector.Plugin Connector.PluginVersion Connector.DLQTopic
		Connector.State Connector.Condition Connector.Notices Connector.Differences Pace.Reason Outage.Source Outage.Worker
		Partition.Topic Partition.Paused Partition.Worker PartitionHold.Topic PartitionHold.Worker Instance.Worker
		Hold.BatchID Hold.ClosedBy Hold.Stage Hold.Advice DeadLetter.Topic DeadLetter.Stage DeadLetter.Kind DeadLetter.Worker`)
	var c status.Connector
	paths := fill(reflect.ValueOf(&c).Elem(), "")
	before, _ := json.Marshal(c)
	published, _ := json.Marshal(withoutContent(status.Worker{Connectors: []status.Connector{c}}, "b"))
	for _, path := range paths {
		if kept := strings.Contains(string(published), `\u003c`+path+`\u003e`); kept != slices.Contains(fit, path) {
			t.Errorf("%s is published: %t", path, kept)
		}
	}
	if after, _ := json.Marshal(c); string(after) != string(before) {
		t.Errorf("the worker's own status has changed:\n%s", after)
	}
}

func TestAnErrorIsCutToItsStockPhrases(t *testing.T) {
	const where = " (the full text is on worker b)"
	for text, want := range map[string]string{
		"attempt 3 in 1s, after: POST to shop/404 Maple answered 503 Service Unavailable: no Ada": "attempt 3 in 1s, after: 503 Service Unavailable" + where,
		`a restart, after: "Ada" violates a check (SQLSTATE 23514)`:                               "a restart, after: SQLSTATE 23514, violates" + where,
		"the DLQ, after: Ada": "the DLQ, after: an error whose text is on worker b",
		"a free slot":         "a free slot",
	} {
		if got := gistOfCause(text, "b"); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	refusal := outcomeWithoutContent(status.Outcome{Worker: "b", Message: "t/0 offset 3 is not what blocks: it waits for its earlier half, after: no Ada"})
	if strings.Contains(refusal.Message, "Ada") || !strings.Contains(refusal.Message, "its earlier half") {
		t.Errorf("a skip's refusal became %q", refusal.Message)
	}
}

func TestErrorsThatCannotQuoteARecordAreWhole(t *testing.T) {
	c := status.Connector{Error: "open the sink: no table orders", Troubles: []string{"commit: broker 2 is away"}}
	if cutTexts(&c, "b"); c.Error != "open the sink: no table orders" || c.Troubles[0] != "commit: broker 2 is away" {
		t.Errorf("got %+v", c)
	}
}
