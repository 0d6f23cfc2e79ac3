package parts

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

func split(t *testing.T, text string, batch *connectors.Batch) []Part {
	t.Helper()
	name, err := template.ParsePath(text, "")
	if err != nil {
		t.Fatal(err)
	}
	return Split(batch, name, nil)
}

func TestSplitByEachPlaceholder(t *testing.T) {
	for text, change := range map[string]func(*connectors.Record){
		"{topic}":        func(r *connectors.Record) { r.Topic = "other" },
		"{source_topic}": func(r *connectors.Record) { r.SourceTopic = "other" },
		"{partition}":    func(r *connectors.Record) { r.Partition++ },
		"{date}":         func(r *connectors.Record) { r.Timestamp = r.Timestamp.Add(time.Second) },
		"{key}":          func(r *connectors.Record) { r.Key = []byte{} },
		"{header:h}":     func(r *connectors.Record) { r.Headers = []connectors.Header{{Key: "h", Value: []byte{}}} },
	} {
		batch := fixture.Batch("a", "b", "c", "d")
		change(&batch.Records[1])
		if got := fmt.Sprint(split(t, text, batch)); got != "[{0 [0 2 3]} {0 [1]}]" {
			t.Errorf("%s: got %s", text, got)
		}
		if got := len(split(t, "{batch_id}{first_offset}", batch)); got != 1 {
			t.Errorf("a name without %s gave %d parts", text, got)
		}
	}
}

// send answers each part by its key, and returns the keys that were sent.
func send(t *testing.T, sender *Sender, batch *connectors.Batch, answers map[string]error) (sent string, err error) {
	err = sender.Send(t.Context(), batch, split(t, "{key}", batch), func(part *Part) error {
		key := string(batch.Records[part.Indexes[0]].Key)
		sent += key
		return answers[key]
	})
	return sent, err
}

func TestOnePartFails(t *testing.T) {
	down, bad, wrong := errors.New("down"), connectors.Reject(nil), connectors.Fatal(nil)
	for name, c := range map[string]struct {
		answers        map[string]error
		sent, verdicts string
	}{
		"none does":                             {nil, "abcx", "ok ok ok ok ok ok"},
		"an outage holds its partition only":    {map[string]error{"b": down}, "abx", "ok retry retry retry ok ok"},
		"a reject is left to be halved":         {map[string]error{"b": bad}, "abx", "ok reject reject reject ok ok"},
		"a lone rejected record holds nothing":  {map[string]error{"a": bad}, "abcx", "reject ok ok ok ok ok"},
		"an outage is never passed as a reject": {map[string]error{"b": bad, "x": down}, "abx", "ok retry retry retry retry retry"},
		"nor when it came first":                {map[string]error{"b": down, "x": bad}, "abx", "ok retry retry retry retry retry"},
		"a fatal error stops everything":        {map[string]error{"b": wrong}, "ab", "ok fatal fatal fatal fatal fatal"},
	} {
		batch := fixture.Keyed("a=1", "b=2", "b=3", "c=4", "x=5", "x=6")
		batch.Records[4].Partition, batch.Records[5].Partition = 9, 9
		sent, err := send(t, new(Sender), batch, c.answers)
		if got := fixture.Verdicts(batch, err); sent != c.sent || got != c.verdicts {
			t.Errorf("%s: sent %s, and got %s", name, sent, got)
		}
	}
}

func TestSealedRetryResumes(t *testing.T) {
	var sender Sender
	sealed := func() *connectors.Batch { return fixture.Sealed(fixture.Keyed("a=1", "b=2", "c=3", "d=4")) }
	if _, err := send(t, &sender, sealed(), map[string]error{"b": connectors.Reject(nil), "c": errors.New("down")}); err == nil {
		t.Fatal("the outage was hidden")
	}
	again := sealed()
	sent, err := send(t, &sender, again, nil)
	if got := fixture.Verdicts(again, err); sent != "cd" || got != "ok reject ok ok" || len(sender.unfinished) != 0 {
		t.Errorf("sent %s, got %s, and still remembers %v", sent, got, sender.unfinished)
	}
}

func TestASealedBatchOfWhichNothingWasWrittenIsSentAfresh(t *testing.T) {
	bad := connectors.Reject(nil)
	for _, last := range []error{bad, errors.New("down")} {
		var sender Sender
		sealed := func() *connectors.Batch { return fixture.Sealed(fixture.Keyed("a=1", "b=2", "b=3")) }
		if _, err := send(t, &sender, sealed(), map[string]error{"a": bad, "b": last}); err == nil {
			t.Fatal("the failure was hidden")
		}
		again := sealed()
		sent, err := send(t, &sender, again, nil)
		if got := fixture.Verdicts(again, err); sent != "ab" || got != "ok ok ok" {
			t.Errorf("sent %s, and got %s", sent, got)
		}
	}
}

func TestASealedBatchThatRanOutOfTimeResumesAfterItsRejections(t *testing.T) {
	var sender Sender
	batch := fixture.Sealed(fixture.Keyed("a=1", "b=2"))
	ctx, cancel := context.WithCancel(t.Context())
	err := sender.Send(ctx, batch, split(t, "{key}", batch), func(*Part) error {
		cancel()
		return connectors.Reject(nil)
	})
	if sent, _ := send(t, &sender, fixture.Sealed(fixture.Keyed("a=1", "b=2")), nil); err == nil || sent != "b" {
		t.Errorf("after %v, it sent %s", err, sent)
	}
}

func TestASealedBatchStopsAtARunOfRejections(t *testing.T) {
	bad := connectors.Reject(nil)
	answers := map[string]error{"a": bad, "c": bad, "d": bad, "e": bad, "f": bad}
	batch := func() *connectors.Batch { return fixture.Keyed("a=1", "b=2", "c=3", "d=4", "e=5", "f=6", "g=7") }
	if sent, err := send(t, new(Sender), fixture.Sealed(batch()), answers); sent != "abcdef" || fixture.Verdict(err) != "reject" {
		t.Errorf("sealed, it sent %s and returned %v", sent, err)
	}
	if sent, err := send(t, new(Sender), batch(), answers); sent != "abcdefg" || err != nil {
		t.Errorf("unsealed, it sent %s and returned %v", sent, err)
	}
}
