//go:build real

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealTenThousandOpenGroupsShareFullBatches(t *testing.T) {
	const partitions, groups = 4, 10_000
	s := newScene(t, partitions)
	var want []string
	produceRound := func(lineOf func(order, amount string) string) {
		for partition := range partitions {
			var lines []string
			for order := partition; order < groups; order += partitions {
				lines = append(lines, lineOf(fmt.Sprint(order), "0.1"))
			}
			s.produceUnkeyed(int32(partition), lines...)
		}
	}
	for order := range groups {
		want = append(want, fmt.Sprintf(`["%d",0.3,"close_when",false]`, order))
	}
	produceRound(line)
	produceRound(line)
	w := s.start(asJSON, orders("batch: {max_wait: 1h}"))
	w.Await("c", "every group open", hasRead(2*groups))
	produceRound(lastLine)

	s.wantInAnyOrder("delivered", s.http.AwaitLines(groups), want)
	if requests := s.http.Requests(); requests != groups/1000 {
		t.Errorf("the sink got %d batches", requests)
	}
	for partition := range int32(partitions) {
		s.awaitCommit(partition, 3*groups/partitions)
	}
}

func TestRealTheBrokersLimitOnMetadataBoundsTheSpanOfOpenGroups(t *testing.T) {
	const between = 30_000
	for limit, want := range map[string]string{"4096": `["long",1,"metadata",true]`, "32767": `["long",2,"close_when",false]`} {
		t.Run(limit, func(t *testing.T) {
			s := sceneOn(t, testenv.FakeKafka(t, kfake.BrokerConfigs(map[string]string{"offset.metadata.max.bytes": limit})), 1)
			// The lines of a long order alternate with short orders, so what has settled is all gaps.
			lines := []string{line("long", "1")}
			for n := range between / 2 {
				lines = append(lines, lastLine(fmt.Sprint(n), "1"), line("long", "0"))
			}
			s.produceUnkeyed(0, append(lines, lastLine("long", "1"))...)
			s.start(asJSON, exactlyOnce, orders("max_records: 100000"))
			s.awaitCommit(0, between+2)
			if got := s.http.Lines(); !slices.Contains(got, want) {
				t.Errorf("got %v, want %s", slices.DeleteFunc(got, func(line string) bool { return !strings.Contains(line, "long") }), want)
			}
		})
	}
}

func TestRealDedupeSaysWhenItForgetsAndLosesNothing(t *testing.T) {
	const ids = 60_000
	s := newScene(t, 1)
	all := values("", 0, ids)
	s.produce(0, all...)
	w := s.start("^memory_limit: 4MiB", "aggregation: {dedupe: {by: value}, max_wait: 10ms}")
	s.awaitCommit(0, ids)
	s.produce(0, all[0], all[ids-1])
	s.awaitCommit(0, ids+2)
	s.want("delivered", s.http.Lines(), append(all, all[0]))
	s.wantReport(w, "why", "dedupe is forgetting ids for lack of memory", "1 deduplicated")
}

// shop writes orders of five lines, of which twenty are open in each partition at any time.
type shop struct {
	stop    func()
	ids     []string // of every line
	perPart int64
}

func (s *scene) openShop(partitions int) *shop {
	const open, linesEach = 20, 5
	stopped, made := make(chan struct{}), &shop{}
	var writing sync.WaitGroup
	made.stop = sync.OnceFunc(func() { close(stopped); writing.Wait() })
	s.Cleanup(made.stop)
	writing.Go(func() {
		for round := 0; ; round++ {
			if number := round % linesEach; number == 0 {
				select {
				case <-stopped:
					return
				default:
				}
			}
			for partition := range partitions {
				var lines []string
				for slot := range open {
					order := fmt.Sprintf("%d-%d-%d", partition, round/linesEach, slot)
					id := fmt.Sprintf("%s/%d", order, round%linesEach)
					lines = append(lines, fmt.Sprintf(`{"order":%q,"id":%q,"last":%t}`, order, id, round%linesEach == linesEach-1))
					made.ids = append(made.ids, id)
				}
				s.produceUnkeyed(int32(partition), lines...)
			}
			made.perPart += open
			time.Sleep(10 * time.Millisecond)
		}
	})
	return made
}

func TestRealEachLineIsInExactlyOneMergedRecordThroughKillsAndRebalances(t *testing.T) {
	const partitions = 4
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	s := newScene(t, partitions)
	keys := []string{asJSON, toFiles, exactlyOnce, "commit_interval: 1s",
		`aggregation: {group_by: [{expr: value.order}], close_when: value.last, batch: {max_wait: 20ms}, merge: '{ids: map(records, .value.id), partial: partial}'}`}
	delivering := func(w *harness.Worker, owned int) {
		from := w.Await("c", "its partitions", owns(owned)).Totals.Delivered
		w.Await("c", "orders delivered", func(c status.Connector) bool { return c.Totals.Delivered > from+200 })
	}
	orders := s.openShop(partitions)
	first := s.start(append([]string{staticMember}, keys...)...)
	for range 4 {
		delivering(first, partitions)
		first.Kill()
		first.Start()
	}
	delivering(first, partitions)
	second := s.start(keys...)
	delivering(second, partitions/2)
	second.Kill()
	delivering(first, partitions)
	orders.stop()
	for partition := range int32(partitions) {
		s.awaitCommit(partition, orders.perPart)
	}

	var merged []string
	results, cut := s.fileLines(), 0
	for _, text := range results {
		var result struct{ IDs []string }
		if err := json.Unmarshal([]byte(text), &result); err != nil {
			t.Fatal(err)
		}
		order, _, _ := strings.Cut(result.IDs[0], "/")
		if merged = append(merged, result.IDs...); strings.Count(text, `"`+order+"/") != len(result.IDs) {
			t.Errorf("%s mixes orders", text)
		}
		if len(result.IDs) < 5 {
			cut++
		}
	}
	s.wantInAnyOrder("merged lines", merged, orders.ids)
	// Only the rebalance may cut orders: those that are open in a partition when it moves, each in two.
	if t.Logf("%d lines in %d results, %d of them not whole", len(merged), len(results), cut); cut > 2*20*partitions {
		t.Errorf("%d results are not whole", cut)
	}
}
