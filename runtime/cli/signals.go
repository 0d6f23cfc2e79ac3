package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// oneStop is how long further signals count as the first. timeout(1) and some
// wrappers signal a process, and then its whole group.
const oneStop = 500 * time.Millisecond

// untilSignal returns a context that ends at SIGTERM or SIGINT. A later signal
// exits at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		<-signals
		first := time.Now()
		cancel()
		for later := range signals {
			if time.Since(first) >= oneStop {
				fmt.Fprintln(os.Stderr, "holdfast: second signal; exiting at once")
				os.Exit(128 + int(later.(syscall.Signal)))
			}
		}
	}()
	return ctx
}
