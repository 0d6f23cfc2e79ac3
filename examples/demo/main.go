// The demo runs a real worker against a broker and a web shop that both live
// in this process, and tells what happens. Run it with `make demo`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"
)

const patience = time.Minute

func main() {
	binary := flag.String("holdfast", "bin/holdfast", "the worker's binary")
	config := flag.String("c", "examples/demo/holdfast.yaml", "the worker's config")
	flag.Parse()
	if err := run(*binary, *config); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(binary, config string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	s, err := setStage(ctx, binary, config)
	if err != nil {
		return err
	}
	defer s.close()
	for _, act := range []func(*stage) error{holdInABuffer, holdThroughAnOutage, deadLetterBadOrders, stopCleanly} {
		if err := act(s); err != nil {
			return err
		}
	}
	return nil
}

func order(id int, quantity int) string {
	return fmt.Sprintf(`{"id":%d,"item":"anchor","quantity":%d}`, id, quantity)
}

func goodOrders(first, end int) (orders []string) {
	for id := first; id < end; id++ {
		orders = append(orders, order(id, 1))
	}
	return orders
}

func holdInABuffer(s *stage) error {
	fmt.Println("\n1. Fourteen orders arrive, and batches are of five. Four wait in a buffer, so they hold the offset.")
	s.produce(goodOrders(0, 14)...)
	s.awaitCommit(10)
	s.show("why")
	fmt.Println("\n2. One more fills the batch. Only once the shop has it does the offset move.")
	s.produce(order(14, 1))
	s.awaitCommit(15)
	return s.err
}

func holdThroughAnOutage(s *stage) error {
	fmt.Println("\n3. The shop goes down. An outage is not bad data: the batch is retried and the offset is held.")
	s.shop.down.Store(true)
	s.produce(goodOrders(15, 20)...)
	s.await("a few attempts", func() bool { return s.shop.refusals.Load() >= 3 })
	s.awaitCommit(15)
	s.show("why")
	fmt.Println("\n4. The shop comes back.")
	s.shop.down.Store(false)
	s.awaitCommit(20)
	return s.err
}

func deadLetterBadOrders(s *stage) error {
	fmt.Println("\n5. Of six more, one is not JSON and the shop rejects two. Those three alone become dead letters.")
	s.produce(order(20, 1), order(21, -3), `{"id":22,"item":`, order(23, 1), order(24, 0), order(25, 1))
	s.awaitCommit(26)
	s.show("dlq", "list")
	return s.err
}

func stopCleanly(s *stage) error {
	fmt.Println("\n6. Two last orders are still in a buffer at SIGTERM. The worker flushes and commits before it exits.")
	s.produce(goodOrders(26, 28)...)
	s.awaitRead(28)
	s.stopWorker()
	s.awaitCommit(28)
	if s.err != nil {
		return s.err
	}
	delivered, letters := s.shop.orders.Load(), s.deadLetters()
	fmt.Printf("\n28 produced, %d delivered, %d dead letters, %d lost.\n", delivered, letters, 28-delivered-letters)
	if delivered+letters != 28 {
		return fmt.Errorf("the counts do not add up")
	}
	return s.err
}
