package delivery_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// TestScenarios runs the files in testdata/scenarios, whose README lists the commands.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		if strings.HasSuffix(path, ".txt") {
			s := &scenario{rig: newRig(t), kafka: map[int]*part{}, writing: map[string]*delivery.Write{}}
			datadriven.RunTest(t, path, s.run)
		}
	})
}

type scenario struct {
	*rig
	// kafka has each partition's latest assignment, whose fields follow its commits.
	kafka   map[int]*part
	ids     []string // batches are named A, B, C by their ids
	writing map[string]*delivery.Write
	posts   []*delivery.Post
	out     strings.Builder
}

var verdicts = map[string]wire.Verdict{"delivered": wire.Delivered, "retry": wire.Retry, "rejected": wire.Rejected, "crashed": wire.Crashed}

var arguments = strings.Fields("p offset count max_records ordering exactly_once latest_per_key merge max_idle dedupe breaker hold down unanswered batch")

func arg[T any](t *testing.T, d *datadriven.TestData, key string, value T) T {
	if d.HasArg(key) {
		d.ScanArgs(t, key, &value)
	}
	return value
}

func duration(t *testing.T, text string) time.Duration {
	length, err := time.ParseDuration(text)
	equal(t, text, err, nil)
	return length
}

func (s *scenario) say(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

func (s *scenario) run(t *testing.T, d *datadriven.TestData) string {
	s.out.Reset()
	for _, given := range d.CmdArgs {
		if d.Cmd != "wait" && d.Cmd != "sink" && !slices.Contains(arguments, given.Key) {
			d.Fatalf(t, "unknown argument %s", given.Key)
		}
	}
	number := arg(t, d, "p", 0)
	p := s.kafka[number]
	switch d.Cmd {
	case "start":
		s.start(t, d)
	case "assign":
		if p == nil {
			s.kafka[number] = s.assign(int32(number), arg(t, d, "offset", int64(0)))
		} else {
			s.kafka[number] = s.takeOver(p.Assignment)
		}
	case "read":
		if d.Input != "" {
			s.admit(p, d.Input)
		} else {
			s.admitMany(p, arg(t, d, "count", 1))
		}
	case "wait":
		s.wait(duration(t, d.CmdArgs[0].Key))
	case "sink":
		s.sinkAnswers(d)
	case "dlq":
		s.dlqAnswers(d.HasArg("down"))
	case "commit":
		s.commitAll(d.HasArg("unanswered"))
	case "drain":
		s.Drain(s.now, p.Partition)
	case "drop":
		s.Drop(s.now, p.Partition)
	case "skip":
		if _, err := s.Skip(s.now, p.Partition, arg(t, d, "offset", int64(0)), d.HasArg("batch")); err != nil {
			s.say("refused: %v", err)
		}
	case "why":
		hold := s.status(p).Hold
		s.say("offset %d waits for %s", hold.Offset, hold.WaitingFor)
	default:
		d.Fatalf(t, "unknown command %s", d.Cmd)
	}
	s.pump()
	return cmp.Or(s.out.String(), "ok")
}

func (s *scenario) start(t *testing.T, d *datadriven.TestData) {
	s.posts = nil
	s.restart(func(c *delivery.Config) {
		c.Limits.MaxRecords = arg(t, d, "max_records", c.Limits.MaxRecords)
		c.Ordering = delivery.Ordering(arg(t, d, "ordering", string(c.Ordering)))
		c.BreakerThreshold = arg(t, d, "breaker", c.BreakerThreshold)
		if c.HoldThreshold = arg(t, d, "hold", c.HoldThreshold); c.HoldThreshold > 0 {
			holding(c)
		}
		c.ExactlyOnce = c.ExactlyOnce || d.HasArg("exactly_once")
		if d.HasArg("latest_per_key") {
			latestPerKey(c)
		}
		if d.HasArg("merge") {
			merging(c)
		}
		c.MaxIdle, c.DedupeWindow = duration(t, arg(t, d, "max_idle", c.MaxIdle.String())), duration(t, arg(t, d, "dedupe", c.DedupeWindow.String()))
	})
}

// pump prints what the engine asks for.
func (s *scenario) pump() {
	for _, w := range s.writes() {
		if !slices.Contains(s.ids, w.ID) {
			s.ids = append(s.ids, w.ID)
		}
		name, notes := string(rune('A'+slices.Index(s.ids, w.ID))), ""
		s.writing[name] = w
		if w.Attempt > 1 {
			notes += fmt.Sprint(", attempt ", w.Attempt)
		}
		if w.Probe {
			notes += ", a probe"
		}
		if w.Seal != nil && w.Seal.InDoubt {
			notes += ", in doubt"
		}
		if s.cfg.Merger != nil {
			s.say("write %s %s%s", name, strings.Join(valuesIn(w.Frame), " "), notes)
		} else {
			s.say("write %s %v%s", name, offsetsIn(w.Frame), notes)
		}
	}
	for post := s.NextPost(s.now); post != nil; post = s.NextPost(s.now) {
		s.posts = append(s.posts, post)
		s.say("post %v as %s", offsetsIn(post.Frame), post.Cause.Kind)
	}
	if err := s.Err(); err != nil {
		s.say("failed: %v", err)
	}
}

// sinkAnswers reads "sink A delivered 3=retry": a batch, its verdict, and marks by offset.
func (s *scenario) sinkAnswers(d *datadriven.TestData) {
	w, verdict := s.writing[d.CmdArgs[0].Key], d.CmdArgs[1].Key
	if w == nil {
		d.Fatalf(s.t, "no batch %s has been written", d.CmdArgs[0].Key)
	}
	named := func(word string) wire.Verdict {
		if _, known := verdicts[word]; !known {
			d.Fatalf(s.t, "unknown answer %s", word)
		}
		return verdicts[word]
	}
	result := wire.Result{Outcome: wire.Outcome{Verdict: named(verdict), Message: verdict}}
	for _, marked := range d.CmdArgs[2:] {
		index := slices.IndexFunc(offsetsIn(w.Frame), func(offset int64) bool { return fmt.Sprint(offset) == marked.Key })
		result.Marks = append(result.Marks, mark(index, named(marked.Vals[0])))
	}
	s.Finish(s.now, w, result)
}

func (s *scenario) dlqAnswers(down bool) {
	for _, post := range s.posts {
		var errs []error
		if down {
			errs = slices.Repeat([]error{errors.New("no broker")}, post.Count)
		}
		s.Posted(s.now, post, errs)
	}
	s.posts = nil
}

func (s *scenario) commitAll(unanswered bool) {
	checkpoints := s.Checkpoints(s.now)
	if len(checkpoints) == 0 {
		s.say("nothing new")
	}
	for _, c := range checkpoints {
		s.store(c)
		if !unanswered {
			s.Committed(s.now, c)
		}
		p := s.parts[slices.IndexFunc(s.parts, func(p *part) bool { return p.Partition == c.Partition })]
		state, err := checkpoint.Decode(p.TopicPartition, c.Metadata)
		equal(s.t, "decoding", err, nil)
		line := fmt.Sprintf("p%d commits %d", p.TopicPartition.Partition, c.Offset)
		if len(state.Settled) > 0 {
			line += ", settled " + spansOf(state.Settled)
		}
		for _, seal := range state.Seals {
			line += ", seal " + spansOf(seal.Offsets)
		}
		s.say("%s", line)
	}
}

func spansOf(set ledger.Set) string {
	var spans []string
	for _, span := range set {
		text := fmt.Sprint(span.First)
		if span.Last > span.First {
			text += fmt.Sprint("-", span.Last)
		}
		spans = append(spans, text)
	}
	return "[" + strings.Join(spans, " ") + "]"
}
