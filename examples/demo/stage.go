package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// shop takes orders as JSON lines, and rejects a request with a bad quantity.
type shop struct {
	down             atomic.Bool
	orders, refusals atomic.Int64
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.down.Load() {
		s.refusals.Add(1)
		http.Error(w, "closed for repairs", http.StatusServiceUnavailable)
		return
	}
	var count int64
	for lines := json.NewDecoder(r.Body); lines.More(); count++ {
		var order struct{ Quantity int }
		if err := lines.Decode(&order); err != nil || order.Quantity < 1 {
			http.Error(w, "the quantity must be at least 1", http.StatusUnprocessableEntity)
			return
		}
	}
	s.orders.Add(count)
}

// stage is the broker, the shop and the worker. After its first error, its
// methods do nothing.
type stage struct {
	ctx            context.Context
	binary, config string
	env            []string
	broker         *kfake.Cluster
	client         *kgo.Client
	shop           shop
	server         *httptest.Server
	worker         *exec.Cmd
	err            error
}

func setStage(ctx context.Context, binary, config string) (*stage, error) {
	s := &stage{ctx: ctx, binary: binary, config: config}
	admin, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if s.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders")); err != nil {
		return nil, err
	}
	if s.client, err = kgo.NewClient(kgo.SeedBrokers(s.broker.ListenAddrs()...)); err != nil {
		return nil, err
	}
	s.server = httptest.NewServer(&s.shop)
	_ = admin.Close() // it only kept the port free
	s.env = append(os.Environ(), "DEMO_BROKER="+s.broker.ListenAddrs()[0], "DEMO_ADMIN="+admin.Addr().String(), "DEMO_SHOP="+s.server.URL+"/orders")

	fmt.Printf("An embedded broker and a web shop are up.\n$ holdfast run -c %s &\n", config)
	s.worker = s.command("run")
	s.worker.Stderr = os.Stderr
	return s, s.worker.Start()
}

func (s *stage) close() {
	if s.worker.ProcessState == nil {
		_ = s.worker.Process.Kill()
		_ = s.worker.Wait()
	}
	s.client.Close()
	s.server.Close()
	s.broker.Close()
}

func (s *stage) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.ctx, s.binary, append(args, "-c", s.config)...)
	command.Env = s.env
	return command
}

func (s *stage) produce(orders ...string) {
	var records []*kgo.Record
	for _, order := range orders {
		records = append(records, &kgo.Record{Topic: "orders", Value: []byte(order)})
	}
	if s.err == nil {
		s.err = s.client.ProduceSync(s.ctx, records...).FirstErr()
	}
}

func (s *stage) await(what string, holds func() bool) {
	for s.err == nil && !holds() {
		select {
		case <-s.ctx.Done():
			s.err = fmt.Errorf("gave up waiting for %s: %w", what, s.ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// awaitCommit asks the broker, not the worker.
func (s *stage) awaitCommit(want int64) {
	s.await(fmt.Sprint("the commit of offset ", want), func() bool {
		offsets, _ := kadm.NewClient(s.client).FetchOffsets(s.ctx, "holdfast-orders")
		commit, found := offsets.Lookup("orders", 0)
		return found && commit.At == want
	})
	if s.err == nil {
		fmt.Printf("   committed offset: %d, orders in the shop: %d\n", want, s.shop.orders.Load())
	}
}

func (s *stage) awaitRead(want int64) {
	s.await("the worker to read the orders", func() bool {
		var status struct {
			Connectors []struct{ Totals struct{ Read int64 } }
		}
		output, _ := s.command("status", "--json").Output()
		return json.Unmarshal(output, &status) == nil && len(status.Connectors) == 1 && status.Connectors[0].Totals.Read == want
	})
}

func (s *stage) show(args ...string) {
	if s.err != nil {
		return
	}
	output, err := s.command(args...).CombinedOutput()
	fmt.Printf("\n   $ holdfast %s\n   %s\n", strings.Join(args, " "), strings.ReplaceAll(strings.TrimSpace(string(output)), "\n", "\n   "))
	s.err = err
}

func (s *stage) stopWorker() {
	if s.err == nil {
		_ = s.worker.Process.Signal(syscall.SIGTERM) // Wait reports if it had died
		s.err = s.worker.Wait()
	}
}

func (s *stage) deadLetters() (count int64) {
	ends, err := kadm.NewClient(s.client).ListEndOffsets(s.ctx, "orders.dlq")
	ends.Each(func(end kadm.ListedOffset) { count += end.Offset })
	s.err = err
	return count
}
