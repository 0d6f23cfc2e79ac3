//go:build real

package postgres

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
)

const modelPartitions = 3

var seeds = flag.Int("seeds", 4, "how many random workloads to mirror")

// model is a table that changes at random, and the events that it sends.
type model struct {
	*source
	random *rand.Rand
	rows   map[int][]string
	logs   [modelPartitions][]connectors.Record
	// stream has what came from the source's log.
	stream []connectors.Record
}

func (m *model) send(records ...connectors.Record) {
	for _, r := range records {
		m.logs[r.Partition] = append(m.logs[r.Partition], r)
		if !bytes.Contains(r.Value, []byte(`"op":"r"`)) {
			m.stream = append(m.stream, r)
		}
	}
}

var sentAt = regexp.MustCompile(`\d+}}$`)

// repeat sends the end of the stream again, as Debezium does after a crash.
func (m *model) repeat() {
	for i, r := range m.stream[max(0, len(m.stream)-m.random.IntN(40)):] {
		if i == 0 && r.Value == nil {
			continue // a tombstone is never sent without its delete
		}
		if r.Key == nil {
			r.Partition = m.random.Int32N(modelPartitions)
		}
		m.clock++
		r.Offset = m.on(r.Partition).record(nil).Offset
		if r.Value != nil {
			r.Value = sentAt.ReplaceAll(r.Value, fmt.Appendf(nil, "%d}}", m.clock))
		}
		m.logs[r.Partition] = append(m.logs[r.Partition], r)
	}
}

// values returns a row with new values, and as its event has it.
func (m *model) values(id int, old []string) (row, sent []string) {
	row = []string{strconv.Itoa(id)}
	for range m.columns[1:] {
		row = append(row, fmt.Sprintf(`"v%d"`, m.random.IntN(1e6)))
	}
	sent = slices.Clone(row)
	if old != nil && m.random.IntN(4) > 0 {
		row[1], sent[1] = old[1], standIn
	}
	return row, sent
}

func (m *model) step(n int) {
	id, other, dice := m.random.IntN(20), m.random.IntN(20), m.random.IntN(100)
	old := m.rows[id]
	row, sent := m.values(id, old)
	switch m.on(int32(id % modelPartitions)); {
	case dice > 96:
		m.repeat()
	case dice == 0 || dice == 2:
		clear(m.rows)
		m.send(m.event("t"))
	case dice == 1:
		m.columns = append(slices.Clip(m.columns), fmt.Sprintf(`c%d string "default":"d%[1]d"`, n))
		for id := range m.rows {
			m.rows[id] = append(m.rows[id], fmt.Sprintf(`"d%d"`, n))
		}
	case old == nil:
		m.rows[id] = row
		m.send(m.event("c", sent...))
	case dice < 10:
		m.send(m.event("r", old...))
	case dice < 25:
		delete(m.rows, id)
		m.send(m.event("d", row[0]), m.tombstone(row[0]))
	case dice < 70 && m.rows[other] == nil:
		delete(m.rows, id)
		m.rows[other], sent = m.values(other, old)
		m.send(m.move(row[0], int32(other%modelPartitions), sent...))
	default:
		m.rows[id] = row
		m.send(m.event("u", sent...))
	}
}

// consume sends a partition as a worker would, and now and then an old part of it again.
func consume(t *testing.T, s *sink, log []connectors.Record, random *rand.Rand) error {
	for next, deadline := 0, time.Now().Add(time.Minute); next < len(log); {
		start := next
		if random.IntN(6) == 0 {
			start = random.IntN(next + 1)
		}
		batch := live(log[start:min(len(log), start+1+random.IntN(25))]...)
		if err := s.Write(t.Context(), batch); err != nil {
			return err
		}
		done := len(batch.Records)
		for i, cause := range batch.Marks() {
			if class, _ := connectors.Classify(cause); class != connectors.ClassRetry || !strings.Contains(cause.Error(), errAwaitsDelete.Error()) || time.Now().After(deadline) {
				return fmt.Errorf("offset %d: %w", start+i, cause)
			}
			done = min(done, i)
		}
		next = max(next, start+done)
	}
	return nil
}

func TestRealMirrorEqualsItsSourceWhateverTheOrderOfPartitions(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkModel(t, seed) })
	}
}

func checkModel(t *testing.T, seed uint64) {
	d := newDatabase(t, "")
	m := &model{source: newSource("t", "id int32", "big string", "note string"), random: rand.New(rand.NewPCG(seed, 0)), rows: map[int][]string{}}
	for n := range 300 {
		m.step(n)
	}
	m.rows[21], _ = m.values(21, nil) // so that the last column is heard of
	m.send(m.on(0).event("c", m.rows[21]...))

	var workers errgroup.Group
	for partition, log := range m.logs {
		s := d.open(asMirror)
		workers.Go(func() error { return consume(t, s, log, rand.New(rand.NewPCG(seed, uint64(partition)))) })
	}
	if err := workers.Wait(); err != nil {
		t.Fatal(err)
	}
	var names, want []string
	for _, column := range m.columns {
		names = append(names, strings.Fields(column)[0])
	}
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		want = append(want, "("+strings.ReplaceAll(strings.Join(m.rows[id], ","), `"`, "")+")")
	}
	d.want("SELECT "+strings.Join(names, ", ")+" FROM t ORDER BY id", strings.Join(want, " "))
}
