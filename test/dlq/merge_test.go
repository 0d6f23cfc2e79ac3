package dlq

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/dlq"
)

// merging gives [order, total, closed_by, partial] for each order, and fails on an amount that is no number.
func merging(more string) []string {
	return []string{"value: {format: json}", "aggregation: {group_by: [{field: order}], close_when: 'value.last == true', max_wait: 1h, " + more +
		"merge: '[records[0].value.order, sum(records, .value.amount), closed_by, partial]'}"}
}

func orderLine(order, amount any, last bool) string {
	return fmt.Sprintf(`{"order":%v,"amount":%v,"last":%t}`, order, amount, last)
}

// rejected returns letters from an offset on, as a worker leaves them when the sink rejects one merged record.
func (s *scene) rejected(offset int, values ...string) (letters []*dlq.Letter) {
	for i, value := range values {
		letters = append(letters, s.letter(offset+i, value))
		letters[i].BatchID = fmt.Sprint("batch-", offset)
	}
	return letters
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func TestAWorkersLettersAreMergedAgain(t *testing.T) {
	s := newScene(t, merging(`dedupe: {by: 'value.amount'}, `)...)
	s.kafka.CreateTopic(s.topic, 1)
	s.http.Refuse("[1,", 422)
	s.deadLetter(
		orderLine(1, 0.1, false), orderLine(2, 5, false), orderLine(1, 0.1, false), orderLine(1, 0.2, true),
		orderLine(2, `"7"`, true), orderLine(3, 9, true))
	s.want(sorted(s.http.Lines()), `[2,5,"close_when",true]`, `[3,9,"close_when",false]`)

	// A dry run tries the merge too.
	s.http.Answer(nil)
	s.want(s.replay(counts{Replayed: 2, Deduplicated: 1, FailedAgain: 1}, "--dry-run"))
	s.want(s.replay(counts{Replayed: 2, Deduplicated: 1, FailedAgain: 1}), `[1,0.3,"close_when",false]`)

	// The rest of this one's order has gone without it.
	s.configure(append(merging(""), "transforms: [{cast: {amount: int32}}]")...)
	s.want(s.replay(counts{Replayed: 1, AlreadyReplayed: 3}), `[2,7,"close_when",true]`)
}

func TestAResultThatLacksLettersIsPartial(t *testing.T) {
	s := newScene(t, merging("")...)
	s.post(0, slices.Concat(
		s.rejected(0, orderLine(1, 1, false), orderLine(1, 2, true)),
		s.rejected(2, orderLine(2, 1, false), orderLine(2, 2, false), orderLine(2, 4, true)),
		s.rejected(5, orderLine(3, 1, false)),
		s.rejected(6, "malformed", orderLine(4, 2, true)),
		s.rejected(8, orderLine(5, `"much"`, false), orderLine(5, 2, true)),
		s.rejected(10, orderLine(2, 8, false), orderLine(2, 16, true)),
	)...)
	// This order's last line is in the partition that sorts first.
	spanning := s.rejected(20, orderLine(6, 1, true), orderLine(6, 2, false))
	spanning[1].Record.Partition = 1
	s.post(1, spanning...)

	s.want(sorted(s.replay(counts{Replayed: 2}, "--offset", "1-2")), `[1,2,"close_when",true]`, `[2,1,"drain",true]`)
	s.want(sorted(s.replay(counts{Replayed: 10, FailedAgain: 2, AlreadyReplayed: 2})),
		`[1,1,"drain",true]`, `[2,24,"close_when",false]`, `[2,6,"close_when",true]`, `[3,1,"drain",true]`,
		`[4,2,"close_when",true]`, `[5,2,"close_when",true]`, `[6,3,"close_when",false]`)
	if listed := s.list(); listed.Replayed != 12 {
		t.Fatalf("got %+v", listed)
	}
}

// A round holds about 700 of these letters.
func TestRoundsKeepGroupsTogetherAndRememberIDs(t *testing.T) {
	s := newScene(t, append(merging("max_records: 5000, dedupe: {by: 'value.id'}, "), "^memory_limit: 1MiB")...)
	var letters []*dlq.Letter
	var want []string
	for order := range 300 {
		letters = append(letters, s.rejected(len(letters), append(slices.Repeat([]string{orderLine(order, 1, false)}, 6), orderLine(order, 1, true))...)...)
		want = append(want, fmt.Sprintf(`[%d,7,"close_when",false]`, order))
	}
	letters[0].Record.Value = []byte(`{"order":0,"amount":1,"id":"a"}`)
	letters = append(letters, s.rejected(len(letters), `{"order":0,"amount":1,"id":"a"}`)...)
	// No round can hold this order.
	letters = append(letters, s.rejected(len(letters), append(slices.Repeat([]string{orderLine(`"large"`, 1, false)}, 1000), orderLine(`"large"`, 1, true))...)...)
	for _, letter := range letters {
		letter.Record.Timestamp = recordTime.Add(time.Duration(letter.Record.Offset) * time.Millisecond)
	}
	s.post(0, letters...)

	got := sorted(s.replay(counts{Replayed: 3101, Deduplicated: 1}))
	s.want(got[2:], sorted(want)...)
	total := 0
	for _, line := range got[:2] {
		var amount int
		if _, err := fmt.Sscanf(line, `["large",%d`, &amount); err != nil || !strings.HasSuffix(line, "true]") {
			t.Errorf("got %s: %v", line, err)
		}
		total += amount
	}
	if listed := s.list(); total != 1001 || listed.Replayed != len(letters) {
		t.Fatalf("the large order has %d lines; the list has %+v", total, listed)
	}
}

func TestRepeatsShareTheFateOfTheirFirst(t *testing.T) {
	s := newScene(t, "aggregation: {dedupe: {by: value}}")
	s.post(0, s.rejected(0, "good", "bad", "good", "bad", "good")...)
	s.http.Refuse("bad", 422)
	s.want(s.replay(counts{Replayed: 1, Deduplicated: 2, FailedAgain: 2}), "good")
	s.http.Answer(nil)
	s.run(0, "replay").wantText("1 replayed, 0 failed again, 1 dropped by dedupe, 3 replayed before")
	s.want(s.http.Lines(), "good", "bad")
}
