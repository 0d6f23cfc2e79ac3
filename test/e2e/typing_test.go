package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestTwoSignalsAtOnceAreOneStop(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a", "b")
	w := s.start("aggregation: {max_wait: 1h}")
	w.Await("c", "both records", hasRead(2))
	// Two of one kind could merge in the kernel.
	w.Signal(syscall.SIGINT)
	s.stopCleanly(w)
	s.want("delivered", s.http.Lines(), []string{"a", "b"})
	s.wantCommit(0, 2)
}

func TestASealedBatchKeepsItsIDWhenKeywordsChangeCase(t *testing.T) {
	s := newScene(t, 1)
	r := s.receive()
	s.produce(0, `{"a": 1}`)
	keys := func(spell func(string) string) []string {
		return []string{
			staticMember,
			"delivery: {guarantee: " + spell("exactly_once") + "}",
			"value: {format: " + spell("json") + "}",
			"transforms: [{insert_metadata: {at: " + spell("offset") + "}}]",
			"aggregation: {max_wait: 0s, group_by: [" + spell("partition") + "], strategy: " + spell("keep_all") + "}",
			`sink: {plugin: http, config: {url: "$URL", method: ` + spell("post") + ", format: " + spell("json_array") + "}}",
		}
	}
	w := s.killWithABatchInDoubt(r, keys(strings.ToLower)...)
	w.Rewrite(s.config(keys(strings.ToUpper)...))
	w.Start()
	s.awaitCommit(0, 1)
	s.want("stored", r.lines(), []string{`[{"a":1,"at":0}]`})
}
