//go:build real

package ops

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// startTwenty has the tenth connector failed, the 14th stalled and the 19th holding.
func startTwenty(t *testing.T) *harness.Worker {
	kafka := testenv.FakeKafka(t)
	url := pickyDestination(t, map[string]string{"payments 7": "404 no such route", "refunds 7": "503 account 7731 is locked", "signups": "400 unknown field"})
	var connectors []string
	for name := range strings.FieldsSeq(`accounts audit carts clicks coupons devices emails invoices orders payments
		prices products ratings refunds returns reviews searches sessions signups stock`) {
		kafka.CreateTopic(name, 2)
		var records []*kgo.Record
		for n := range 400 {
			records = append(records, &kgo.Record{Topic: name, Partition: int32(n % 2), Value: fmt.Appendf(nil, `"%s %d"`, name, n)})
		}
		kafka.Produce(records...)
		connectors = append(connectors, fmt.Sprintf(`  - {name: %[1]s, topics: [%[1]s], stall_after: 2s, commit_interval: 100ms, aggregation: {max_wait: 10ms},
      dlq: {topic: %[1]s.dlq}, sink: {plugin: http, config: {url: %q}}}`+"\n", name, url))
	}
	return harness.Start(t, kafka, file(connectors...), httpSink)
}

func TestRealStatusPageWithTwentyConnectors(t *testing.T) {
	chromium := testenv.Require(t, "HOLDFAST_TEST_CHROMIUM")
	t.Parallel()
	b, w := newBrowser(t, chromium), startTwenty(t)
	w.Await("payments", "a failure", hasFailed)
	w.Await("refunds", "a stall", isStalled)
	w.Await("signups", "a hold", is(status.Holding))
	step := func(name string, test func(*browser, *harness.Worker)) {
		b.step(t, name, func(_ *testing.T, b *browser) {
			b.open("http://" + w.Admin + "/ui")
			b.await(`document.title.startsWith("1 failed, 1 stalled, 1 holding, 17 running · Holdfast")`)
			test(b, w)
		})
	}
	step("puts trouble first", pagePutsTroubleFirst)
	step("fits a phone", pageFitsAPhone)
	step("filters", pageFilters)
	step("keeps the focus and the selection", pageKeepsTheReadersPlace)
	step("keeps a trace of a plugin's crash", pageTellsOfACrash)
	step("says when the worker stops answering", pageTellsOfSilence)
}

const cardNames = `[...document.querySelectorAll(".connector h2")].map((name) => name.textContent).join(" ")`

func pagePutsTroubleFirst(b *browser, _ *harness.Worker) {
	b.await(cardNames + `.startsWith("payments refunds signups accounts audit ")`)
	b.want(`document.querySelectorAll(".connector[open]").length`, 3.0)
	b.awaitMatch(byID("summary"), `^3 of 20 connectors in trouble\s+1 failed\s+payments\s+1 stalled\s+refunds\s+1 holding\s+signups\s+17 running$`)
	b.awaitMatch(card("payments"), `Failed [\d.]+\ss ago, on .*\n.*no such route[^]*\d restarts? so far. The next attempt is in [\d.]+\ss`)
	b.awaitMatch(card("refunds"), `Stalled: offset 0 waits for .*account 7731 is locked\s+.* closed by max_wait`)
	b.awaitMatch(card("signups"), `rejected everything for .*\n.*unknown field\nIn 1\d\smin, .* holdfast skip signups --held`)
	b.want(onScreen(byID("summary"))+" && "+onScreen(card("payments")+`.querySelector(".note")`), true)
	b.picture("desktop")
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}}, nil)
	b.picture("desktop-dark")
	b.call("Emulation.setEmulatedMedia", object{"features": []object{}}, nil)
}

func pageFitsAPhone(b *browser, _ *harness.Worker) {
	b.resize(phone)
	b.want(onScreen(byID("summary"))+" && "+onScreen(card("payments")+`.querySelector(".cause")`), true)
	b.picture("phone")

	b.eval(`[...document.querySelectorAll("#summary button")].find((link) => link.textContent === "refunds").focus()`)
	b.enter("")
	b.want(card("refunds")+".contains(document.activeElement) && "+onScreen(card("refunds")+`.querySelector(".reason")`), true)
	b.picture("phone-stalled")
	b.eval(`document.querySelectorAll(".connector").forEach((card) => card.open = true)`)
	b.wantNothingCutOff()
}

func pageFilters(b *browser, _ *harness.Worker) {
	filter := func(text string) {
		b.eval(byID("filter") + ".select()")
		b.enter(text)
	}
	filter("<i>nothing")
	b.awaitText("No connector or topic matches “<i>nothing”")
	b.awaitText("3 of 20 connectors in trouble")
	b.picture("no-match")
	filter("Stock/1")
	b.await(cardNames + ` === "stock"`)
	b.awaitMatch(card("stock"), `stock/1[^]*Caught up[^]*Batches closed by max_wait \(\d+\)`)
	b.want(`/matches|stock\/0/.test(document.body.innerText)`, false)
}

func pageKeepsTheReadersPlace(b *browser, w *harness.Worker) {
	const locked = "account 7731 is locked"
	b.awaitMatch(card("refunds"), "Stalled: .*"+locked)
	b.eval(card("stock") + ".firstElementChild.focus()")
	b.enter("")
	b.eval(fmt.Sprintf(`{
		const text = %s.querySelector(".reason").firstChild, at = text.data.indexOf(%q);
		getSelection().setBaseAndExtent(text, at, text, at + %d);
		window.selectedIn = text.data;
	}`, card("refunds"), locked, len(locked)))

	// Both cards change places, and the countdown before the selected words moves on.
	request(w.Admin, "PUT /connectors/stock/pause")
	request(w.Admin, "PUT /connectors/payments/stop")
	b.await(cardNames + `.startsWith("refunds signups stock payments accounts ")`)
	b.await(card("refunds") + `.querySelector(".reason").textContent !== selectedIn`)
	b.want("String(getSelection())", locked)
	b.want(card("stock")+".open && "+card("stock")+".contains(document.activeElement)", true)
	request(w.Admin, "PUT /connectors/stock/resume")
	request(w.Admin, "PUT /connectors/payments/resume")
}

func pageTellsOfACrash(b *browser, w *harness.Worker) {
	pid := w.Await("audit", "its plugin", func(c status.Connector) bool { return c.Ready && c.Instances[0].Up }).Instances[0].PID
	if err := syscall.Kill(pid, syscall.SIGABRT); err != nil {
		b.t.Fatal(err)
	}
	crashed := w.Await("audit", "a new process", func(c status.Connector) bool { return c.Ready && c.Instances[0].Up && c.Instances[0].PID != pid }).Instances[0]
	b.awaitMatch(card("audit"), `^audit\s+running\s+plugin died [\d.]+\ss ago\s+lag`)
	b.eval(card("audit") + ".open = true; " + card("audit") + ".scrollIntoView()")
	b.awaitText(" ago\n" + crashed.LastExit)
	b.awaitText(crashed.Stderr[len(crashed.Stderr)-1])
	b.picture("crash")
}

func pageTellsOfSilence(b *browser, w *harness.Worker) {
	b.resize(phone)
	b.eval(card("stock") + ".open = true; scrollTo(0, document.body.scrollHeight)")
	b.awaitText("Caught up")
	wantNotice := func() {
		b.awaitMatch(byID("notice"), `^The worker does not answer. This is its status of [\d.]+\ss ago.$`)
		b.want("scrollY > innerHeight && "+onScreen(byID("notice")), true)
		b.want(`document.title.startsWith("No answer · ") && !document.body.innerText.includes("Caught up")`, true)
	}
	w.Signal(syscall.SIGSTOP)
	wantNotice()
	b.picture("phone-no-answer")
	w.Signal(syscall.SIGCONT)
	b.await(byID("notice") + `.hidden && document.title.startsWith("1 failed")`)
	b.eval("scrollTo(0, document.body.scrollHeight)")
	w.Kill()
	wantNotice()
}
