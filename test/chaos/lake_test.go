//go:build chaos

package chaos

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// padding is what two connectors add to each record, so that their batches need the spool.
const padding = 8 << 10

// catalog is Apache's REST catalog behind a gateway, which faults can break.
type catalog struct {
	*testenv.Lake
	address             string
	unreachable, losing atomic.Bool
}

func (r *run) startCatalog() {
	c := &catalog{Lake: testenv.S3Lake(r.T)}
	r.warmCatalog(c.Lake)
	target, err := url.Parse(c.URL)
	r.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(answer *http.Response) error {
		asked := answer.Request
		if c.losing.Load() && answer.StatusCode == http.StatusOK && asked.Method == http.MethodPost && strings.HasSuffix(asked.URL.Path, "/tables/events") {
			r.tally.add(lostAnswers)
			return errors.New("the answer is lost")
		}
		return nil
	}
	// By turns, the gateway says that it gave up, and hangs up.
	var failures atomic.Int64
	fail := func(w http.ResponseWriter, _ *http.Request, _ error) {
		if failures.Add(1)%2 == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusGatewayTimeout)
	}
	proxy.ErrorHandler = fail
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if c.unreachable.Load() {
			fail(w, request, nil)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	r.Cleanup(gateway.Close)
	c.address, r.catalog = gateway.Listener.Addr().String(), c
}

// warmCatalog has it make a table. Its first use of S3 takes seconds, in which a short run would have had its faults.
func (r *run) warmCatalog(lake *testenv.Lake) {
	answer, err := http.Post(lake.URL+"/v1/namespaces/"+lake.Namespace+"/tables", "application/json",
		strings.NewReader(`{"name":"first","schema":{"type":"struct","fields":[]}}`))
	r.must(err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		r.Fatalf("the catalog made no table: %s", answer.Status)
	}
}

// cutOffCatalog lasts until the table's batches leave some worker's spool no room.
func (r *run) cutOffCatalog(f fault) bool {
	r.catalog.unreachable.Store(true)
	defer r.catalog.unreachable.Store(false)
	r.sleep(f.between(3*time.Second, 6*time.Second))
	before := r.tally.of(fullSpools)
	if !r.await(patience, func() bool { return r.tally.of(fullSpools) > before }) {
		r.Errorf("fault %d filled no spool", f.number)
	}
	r.sleep(f.between(time.Second, 4*time.Second))
	return false
}

func (r *run) loseCatalogAnswers(f fault) bool {
	enough := r.tally.of(lostAnswers) + 3
	r.catalog.losing.Store(true)
	defer r.catalog.losing.Store(false)
	if !r.await(patience, func() bool { return r.tally.of(lostAnswers) >= enough }) {
		r.Errorf("fault %d met too few commits", f.number)
	}
	return false
}

var (
	holdsSpooled  = regexp.MustCompile(`(?m)^holdfast_spooled_bytes\{connector="([^"]+)"\} [1-9]`)
	spoolFailures = regexp.MustCompile(`(?m)^holdfast_spool_failures_total\{connector="iceberg"\} [1-9].*`)
)

// watchSpools scrapes the workers until stop, which fails the run if a connector never spooled.
func (r *run) watchSpools() (stop func()) {
	var running sync.WaitGroup
	watching, cancel := context.WithCancel(r.ctx)
	for _, w := range r.workers {
		running.Go(func() { r.watchSpool(watching, w) })
	}
	end := func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(end)
	return func() {
		end()
		for _, name := range []string{"spooled", "iceberg"} {
			if r.tally.of(name+spooledSuffix) == 0 {
				r.Errorf("%s was never seen to use the spool, so the run does not test that", name)
			}
		}
	}
}

func (r *run) watchSpool(watching context.Context, w *worker) {
	for lastFailures := ""; watching.Err() == nil && r.sleep(time.Second); {
		code, metrics := w.Get("/metrics")
		if code != http.StatusOK {
			continue
		}
		r.tally.add(scrapes)
		for _, found := range holdsSpooled.FindAllStringSubmatch(metrics, -1) {
			r.tally.add(found[1] + spooledSuffix)
		}
		if failures := spoolFailures.FindString(metrics); failures != "" && failures != lastFailures {
			lastFailures = failures
			r.tally.add(fullSpools)
		}
	}
}
