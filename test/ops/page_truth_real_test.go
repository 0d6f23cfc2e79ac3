//go:build real

package ops

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// startEachState has a connector in each condition, named after it. They share
// a topic whose second partition is empty, and whose first has 10 records and then 1,500 more.
func startEachState(t *testing.T) *harness.Worker {
	s := sceneOn(t, testenv.FakeKafka(t), 2)
	sink := func(d *harness.Destination) string {
		return "sink: {plugin: http, config: {url: '" + d.URL + "', format: lines}}"
	}
	gone, busy, refusing := harness.NewDestination(t), harness.NewDestination(t), harness.NewDestination(t)
	w := harness.Start(t, s.kafka, "shutdown_timeout: 10m\n"+file(
		s.connector("running"), s.connector("paused"), s.connector("stopped"),
		s.connector("failed", sink(gone), "restart: {enabled: false}"),
		s.connector("stalled", sink(busy), "stall_after: 1s"),
		s.connector("holding", sink(refusing)),
		s.connector("joining", "topics: [mistyped]"),
		s.connector("stopping", "delivery: {timeout: 10m}", s.receiver(0)),
		s.connector("starting", s.unopenableSink()),
	), httpSink, "./cmd/holdfast-sink-postgres")

	s.produce(0, slices.Repeat([]string{"1"}, 10)...)
	for _, name := range []string{"paused", "stopped", "failed", "stalled", "holding"} {
		s.awaitCommit(name, 0, 10)
	}
	s.call(w, "PUT /connectors/paused/pause", http.StatusAccepted)
	s.call(w, "PUT /connectors/stopped/stop", http.StatusNoContent)
	w.Await("stopping", "a write", func(c status.Connector) bool { return c.InFlightBatches > 0 })
	go request(w.Admin, "PUT /connectors/stopping/stop") // it waits for the write
	gone.Refuse("", http.StatusNotFound)
	busy.Refuse("", http.StatusServiceUnavailable)
	refusing.Refuse("", http.StatusBadRequest)
	s.produce(0, slices.Repeat([]string{"2"}, 1500)...)
	return w
}

func pageAgreesWithTheAPI(t *testing.T, b *browser) {
	w := startEachState(t)
	b.open("http://" + w.Admin + "/ui")
	for name, lag := range map[string]string{"running": "0", "paused": "1,500", "stopped": "1,500", "failed": "1,500", "stalled": "1,500", "joining": "unknown"} {
		b.awaitMatch(card(name), `^\w+\n\w+\n(.*\n)?lag `+lag+`\s`)
	}
	for _, condition := range status.Conditions {
		name := string(condition)
		testenv.Eventually(t, "the page and the API to agree on "+name, func() bool {
			c, lag := w.Connector(name), "unknown"
			if c.LagAgeSeconds != nil {
				lag = humanize.Comma(c.Lag)
			}
			shown := b.eval(`["state", "lag"].map((part) => ` + card(name) + `.querySelector("[data-is=" + part + "]").innerText).join(" ")`)
			return c.Condition == condition && shown == name+" "+lag
		})
	}

	troubled := slices.DeleteFunc(slices.Clone(status.Conditions), func(c status.Condition) bool { return !c.Troubled() })
	b.awaitText(fmt.Sprintf("%d of %d connectors in trouble", len(troubled), len(status.Conditions)))
	b.want(cardNames, "failed stalled holding joining starting stopping paused stopped running")
	b.want(`[...document.querySelectorAll(".connector")].filter((card) => card.textContent.includes("Caught up")).map((card) => card.dataset.name).join()`, "running")
	b.awaitMatch(card("failed"), `will not restart by itself.* holdfast restart failed`)
	b.awaitMatch(card("holding"), `held for as long as that lasts.* holdfast skip holding --held`)
	b.awaitMatch(card("joining"), `Retrying\n.*mistyped`)
	b.awaitMatch(card("starting"), `is down\n.*failed to connect`)
	b.eval(`document.querySelectorAll(".connector").forEach((card) => card.open = true)`)
	b.resize(screen{desktop.width, 2800})
	b.picture("each-state")
	b.resize(phone)
	b.wantNothingCutOff()

	b.eval(byID("filter") + ".focus()")
	b.enter("mistyped")
	b.await(cardNames + ` === "joining"`)
}

func pageGivesTheLagsAge(t *testing.T, b *browser) {
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	w := s.start(s.connector("c", "stall_after: 1h"))
	w.Await("c", "its partition", owns(1))
	b.open("http://" + w.Admin + "/ui")
	b.awaitText("Caught up")
	b.want(`/\bold\b/.test(document.body.innerText)`, false)

	// The group still works, but the log's end cannot be learnt.
	s.kafka.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets}, Topic: s.topic, Err: kerr.KafkaStorageError, Count: -1})
	b.awaitMatch(card("c"), `lag 0 \(\d\d\ss old\)[^]*\s0\s+\(\d\d\ss old\)\s+Not held`)
	b.picture("old-lag")
	s.kafka.Fake.Close()
	b.awaitMatch(card("c"), `^c\njoining\nlag (unknown|0 \(.* old\))[^]*no broker answers`)
}

func pageIgnoresTheBrowsersClock(t *testing.T, b *browser) {
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	s.http.Refuse("bad", http.StatusUnprocessableEntity)
	s.produce(0, "bad")
	w := s.start(s.connector("c"), s.connector("failing", "restart: {initial: 30m, max: 30m}",
		"sink: {plugin: http, config: {format: lines, url: '"+pickyDestination(t, map[string]string{"bad": "404 gone"})+"'}}"))
	w.Await("failing", "a failure", hasFailed)
	for _, days := range []int{3, -3} {
		var script struct{ Identifier string }
		b.call("Page.addScriptToEvaluateOnNewDocument", object{"source": fmt.Sprintf(`Date = ((Right, error) => class extends Right {
			constructor(...given) { super(...(given.length ? given : [Right.now() + error])); }
			static now() { return Right.now() + error; }
		})(Date, %d * 864e5)`, days)}, &script)
		b.open(fmt.Sprintf("http://%s/ui?%d", w.Admin, days))
		b.call("Page.removeScriptToEvaluateOnNewDocument", object{"identifier": script.Identifier}, nil)
		b.want("Math.round((Date.now() - performance.timeOrigin) / 864e5)", float64(days))

		const seconds = `[1-9][\d.]*\ss`
		b.awaitMatch(byID("worker"), "up "+seconds)
		b.awaitMatch(card("c")+`.querySelector(".letter")`, "^"+seconds+" ago")
		b.awaitMatch(card("failing"), "Failed "+seconds+` ago[^]*next attempt is in [123]\d\smin.*To try at once, holdfast restart failing`)
	}
}

// enlargingProxy serves the worker under /behind/. It writes figures into the status that
// would take too long to reach, and answers as a gateway does while down is set.
func enlargingProxy(t *testing.T, w *harness.Worker, down *atomic.Bool) (url string) {
	worker := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", w.Admin }}
	proxy := httptest.NewServer(http.StripPrefix("/behind", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var all status.Worker
		switch {
		case r.URL.Path != "/v1/status":
			worker.ServeHTTP(out, r)
		case down.Load() || !w.GetJSON(r.URL.Path, &all):
			http.Error(out, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		default:
			c := &all.Connectors[0]
			p := &c.Partitions[0]
			p.Committed, p.Held, p.Position, p.Lag, p.Settled, p.InFlight, p.Buffered = 9e12, 9e12, 9e12+345_678, 12_345_678, 100_000, 120_000, 125_678
			p.End, c.Lag, c.Rate, c.Totals.Delivered = p.Committed+p.Lag, p.Lag, 1_234_567, 9e12
			_ = json.NewEncoder(out).Encode(all)
		}
	})))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/behind"
}

func pageKeepsFiguresWhole(t *testing.T, b *browser) {
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	s.topic = strings.Repeat("long", 20)
	s.kafka.CreateTopic(s.topic, 1)
	s.http.URL = pickyDestination(t, map[string]string{"stuck": "503 " + strings.Repeat("unbroken", 40)})
	s.produce(0, "stuck")
	name := strings.Repeat("wide", 15)
	w := s.start(s.connector(name, "stall_after: 1ms"))
	w.Await(name, "a stall", func(c status.Connector) bool { return c.Stalled && len(c.Partitions) == 1 })
	var down atomic.Bool
	b.open(enlargingProxy(t, w, &down) + "/ui")
	b.awaitMatch(`document.querySelector(".partition")`, `12,000,000 unread\s+12,345,678\s[^]*unbroken`)
	for _, width := range []int{desktop.width, 861, phone.width, 320} {
		b.resize(screen{width, 1000})
		b.wantNothingCutOff()
		b.picture(fmt.Sprint("large-figures-", width))
	}
	down.Store(true)
	b.awaitText("The worker does not answer. This is its status of")
}

func pageAccountsForMergedRecords(t *testing.T, b *browser) {
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	w := s.start(s.connector("c", `aggregation: {dedupe: {by: value}, close_when: 'value == "end"', merge: {form: list}}`))
	s.produce(0, "a", "a", "b", "end")
	w.Await("c", "its partition", owns(1))
	b.open("http://" + w.Admin + "/ui")
	b.awaitMatch(card("c"), `Delivered\s+1\s[^]*closed by close_when \(1\)\s+Records replaced or merged \(2\), deduplicated \(1\)`)
	b.picture("merged")
}
