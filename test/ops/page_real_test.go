//go:build real

package ops

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var screenshot = flag.Bool("screenshot", false, "rewrite docs/status-page.png")

// pickyDestination answers a body that has one of the texts with its reply, such as "422 no".
func pickyDestination(t *testing.T, replies map[string]string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for text, reply := range replies {
			if strings.Contains(string(body), text) {
				code, _ := strconv.Atoi(reply[:3])
				http.Error(w, reply[4:], code)
				return
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/orders"
}

// startShop has one customer's order stuck, two refused, and buffers filling.
func startShop(t *testing.T) *harness.Worker {
	kafka := testenv.FakeKafka(t)
	produce := func(topic string, counts []int, special map[[2]int]string) {
		kafka.CreateTopic(topic, len(counts))
		var records []*kgo.Record
		for partition, count := range counts {
			for n := range count {
				value := fmt.Appendf(nil, `{"id":%d,"note":%q}`, n, special[[2]int{partition, n}])
				records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition), Key: fmt.Appendf(nil, "customer-%d-%d", partition, n), Value: value})
			}
		}
		kafka.Produce(records...)
	}
	produce("orders", []int{4200, 3964, 4530, 4100}, map[[2]int]string{{2, 3107}: "locked", {0, 1290}: "negative", {3, 2741}: "currency"})
	produce("clicks", []int{12640, 11215}, nil)
	url := pickyDestination(t, map[string]string{
		"locked": "503 account 7731 is locked", "negative": "422 amount must be positive", "currency": `422 unknown currency "EURO"`,
	})
	return harness.Start(t, kafka, fmt.Sprintf(`connectors:
  - name: orders
    topics: [orders]
    stall_after: 2s
    commit_interval: 50ms
    aggregation: {max_records: 100, max_wait: 5m, group_by: [partition]}
    delivery: {ordering: key}
    dlq: {topic: orders.dlq}
    sink: {plugin: http, config: {url: %q}}
  - name: clicks-archive
    topics: [clicks]
    commit_interval: 50ms
    aggregation: {max_records: 5000, max_wait: 10m, group_by: [partition]}
    sink: {plugin: file, config: {dir: %q}}`, url, t.TempDir()))
}

func TestRealStatusPage(t *testing.T) {
	chromium := testenv.Require(t, "HOLDFAST_TEST_CHROMIUM")
	t.Parallel()
	b := newBrowser(t, chromium)
	b.step(t, "shows bars, holds and dead letters", pageShowsHolds)
	b.step(t, "asks for the token, and keeps text as text", pageAsksForTheToken)
	b.step(t, "copes with 1,000 partitions", pageCopesWithManyPartitions)
	b.step(t, "cannot be called by a page from elsewhere", pageCannotBeCalledFromElsewhere)
	b.step(t, "agrees with the API in each state", pageAgreesWithTheAPI)
	b.step(t, "gives an old lag's age", pageGivesTheLagsAge)
	b.step(t, "accounts for merged and repeated records", pageAccountsForMergedRecords)
	b.step(t, "has the right ages under a wrong clock", pageIgnoresTheBrowsersClock)
	b.step(t, "keeps large figures whole, behind a proxy", pageKeepsFiguresWhole)
}

// These return JavaScript expressions.

func byID(id string) string { return fmt.Sprintf("document.getElementById(%q)", id) }

func card(connector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(".connector")].find((card) => card.querySelector("h2").textContent === %q)`, connector)
}

func onScreen(element string) string {
	return "((box) => box.height > 0 && box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth)(" + element + ".getBoundingClientRect())"
}

// wantNothingCutOff requires that nothing lies beyond its card or the screen, and that no figure wraps.
func (b *browser) wantNothingCutOff() {
	b.t.Helper()
	b.want(`[...document.querySelectorAll("body *")].filter((element) => {
		const edge = element.parentElement.closest(".bar, .card")?.getBoundingClientRect().right ?? innerWidth;
		return element.getBoundingClientRect().right > edge + 1;
	}).map((element) => element.outerHTML.slice(0, 80)).join("\n")`, "")
	b.want(`document.documentElement.scrollWidth <= innerWidth`, true)
	b.want(`[...document.querySelectorAll("[data-is=lag], [data-is=rate], dd, .bar span")].filter((figure) => {
		const text = new Range();
		text.selectNodeContents(figure);
		return text.getClientRects().length > 1;
	}).map((figure) => figure.textContent).join(" ")`, "")
}

func pageShowsHolds(t *testing.T, b *browser) {
	w := startShop(t)
	w.Await("orders", "a stall and two dead letters", func(c status.Connector) bool { return c.Stalled && c.Totals.DeadLettered == 2 })
	b.open("http://" + w.Admin + "/ui/")
	for _, text := range []string{"stalled", "Stalled: offset 3100 waits for", "account 7731 is locked", "a buffer at 64 of 100", "orders/0 offset 1290", "amount must be positive"} {
		b.awaitText(text)
	}
	b.awaitMatch(`document.querySelector(".stalled .bar")`, `^committed 3100\n1,300 settled\n100 in flight\n30 buffered$`)
	b.await(`["settled", "in-flight", "buffered", "unread"].map((part) => document.querySelector(".stalled .bar ." + part).offsetWidth)
		.every((width, i, all) => (i === 3 ? width === 0 : width > all[i + 1]))`)
	if *screenshot {
		b.resize(screen{desktop.width, int(b.eval("document.documentElement.offsetHeight").(float64))})
		b.screenshot("../../docs/status-page.png")
	}
	b.resize(phone)
	b.wantNothingCutOff()
}

func pageAsksForTheToken(t *testing.T, b *browser) {
	const markup = `<img src=x onerror=document.title=1><b>bold</b>`
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	s.http.URL = pickyDestination(t, map[string]string{"bad": "422 refused " + markup, "stuck": "503 busy " + markup})
	s.produce(0, "bad", "stuck")
	w := s.worker(s.connector("c", "aggregation: {max_records: 1}"))
	s.setToken(w, "sécret€")
	w.Start()
	w.AwaitLog("dead letter")
	b.open("http://" + w.Admin + "/ui")
	b.await(`document.activeElement.id === "token"`)
	b.enter("wrong")
	b.awaitText("refused that token")
	b.enter("sécret€")
	b.awaitText("refused " + markup)
	b.awaitText("busy " + markup)
	b.await(`!document.querySelector("main img, main b") && document.title.includes("Holdfast") && location.search === ""`)
	if b.eval(`try { document.body.innerHTML = "<b>"; } catch { "refused"; }`) != "refused" {
		t.Error("the page's policy lets a string become markup")
	}
	b.complaints = nil
}

func pageCopesWithManyPartitions(t *testing.T, b *browser) {
	const rows = `document.querySelectorAll(".partition").length`
	s := sceneOn(t, testenv.FakeKafka(t), 1000)
	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	s.produce(777, "stuck")
	w := s.start(s.connector("c", "stall_after: 1ms"))
	w.Await("c", "a stall", func(c status.Connector) bool { return len(c.Partitions) == 1000 && c.Partitions[777].Stalled })
	b.open("http://" + w.Admin + "/ui")
	b.await(rows + ` === 16 && document.querySelector(".partition th").innerText.endsWith("/777")`)
	b.eval(`document.querySelector("[data-is=more]").click()`)
	b.await(rows + " === 1000")
	b.eval(`document.getElementById("filter").focus()`)
	b.enter("/99")
	b.await(rows + " === 11")
}

func pageCannotBeCalledFromElsewhere(t *testing.T, b *browser) {
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	w := s.start(s.connector("c"))
	w.Await("c", "its partition", owns(1))
	w.Rewrite(file(s.connector("renamed")))
	reload := `fetch("http://` + w.Admin + `/v1/reload", {method: "POST", mode: "no-cors"}).then((answer) => answer.type)`
	b.open(s.http.URL)
	if got := b.eval(reload); got != "opaque" {
		t.Fatalf("the request did not reach the worker: %v", got)
	}
	s.call(w, "GET /connectors", 200, `["c"]`)
	b.open("http://" + w.Admin + "/ui")
	b.eval(reload)
	s.call(w, "GET /connectors", 200, `["renamed"]`)
}
