package examples

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const ordersExample = "orders/holdfast.yaml"

// startWebhook refuses orders of contraband. It returns its URL, and a function that lists the requests it took.
func startWebhook(t *testing.T) (url string, taken func() []string) {
	var mu sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || strings.Contains(string(body), "contraband") {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, fmt.Sprintf("%s %s %s %s", r.Header.Get("Content-Type"), r.Header.Get("X-Order-Whole"), r.Header.Get("X-Closed-By"), body))
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(slices.Values(requests))
	}
}

func orderLine(order string, line, of int, sku string, quantity int, price string) string {
	return fmt.Sprintf(`{"order": %q, "line": %d, "of": %d, "sku": %q, "quantity": %d, "price": %s}`, order, line, of, sku, quantity, price)
}

func produce(kafka *testenv.Cluster, topic string, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	kafka.Produce(records...)
}

func equal(t *testing.T, what string, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: %s", what, diff)
	}
}

func TestOrderLinesReachTheWebhookAsOrders(t *testing.T) {
	t.Parallel()
	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic("order-lines", 1)
	url, taken := startWebhook(t)
	rope, unpriced := orderLine("A", 1, 2, "rope", 3, "0.10"), orderLine("B", 1, 2, "oar", 1, `"free"`)
	refused := []string{orderLine("C", 1, 2, "contraband", 1, "5"), orderLine("C", 2, 2, "sail", 1, "7")}
	produce(kafka, "order-lines", rope, unpriced, refused[0], rope, orderLine("A", 2, 2, "anchor", 1, "19.99"),
		orderLine("B", 2, 2, "buoy", 2, "4"), refused[1], orderLine("D", 1, 2, "flag", 1, "2"))

	// The stop comes between the two lines of order D.
	w := newWorker(t, kafka, ordersExample, "./cmd/holdfast-sink-http", "WEBHOOK_URL="+url)
	w.Start()
	w.Await("orders", "all but order D settled", func(c status.Connector) bool { return c.Totals.Read == 8 && c.Totals.Unsettled() == 1 })
	stop(t, w)
	produce(kafka, "order-lines", orderLine("D", 2, 2, "mast", 1, "3"))
	w.Start()
	awaitCommits(t, kafka, "orders", "order-lines")
	stop(t, w)

	equal(t, "requests", taken(), []string{
		`application/json false close_when {"order":"B","whole":false,"of":2,"total":8,"lines":[{"line":2,"sku":"buoy","quantity":2,"price":4}]}`,
		`application/json false close_when {"order":"D","whole":false,"of":2,"total":3,"lines":[{"line":2,"sku":"mast","quantity":1,"price":3}]}`,
		`application/json false drain {"order":"D","whole":false,"of":2,"total":2,"lines":[{"line":1,"sku":"flag","quantity":1,"price":2}]}`,
		`application/json true close_when {"order":"A","whole":true,"of":2,"total":20.29,"lines":[{"line":1,"sku":"rope","quantity":3,"price":0.10},{"line":2,"sku":"anchor","quantity":1,"price":19.99}]}`,
	})
	equal(t, "dead letters", slices.Sorted(slices.Values(deadLetters(kafka, "orders.dlq"))), append([]string{unpriced}, refused...))
}

func TestTheOrdersExamplePassesItsCases(t *testing.T) {
	t.Parallel()
	command := exec.CommandContext(t.Context(), testenv.Binary(t, "./cmd/holdfast"), "test", "-c", filepath.Join(testenv.Root(), "examples", ordersExample))
	if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), "5 passed") {
		t.Errorf("%v:\n%s", err, output)
	}
}
