package plugins

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// A plugin is asked for its metrics in the background, so that neither a scrape nor a write ever
// waits for it. Tests shorten these.
var (
	metricsInterval = 2 * time.Second
	metricsTimeout  = 5 * time.Second
	// The last call takes its time from that which the sink has to close.
	lastMetricsTimeout = time.Second
)

// watchMetrics asks the session for its metrics until stop is called.
func (v *supervisor) watchMetrics(s *session) (stop func()) {
	if v.metrics == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(v.running)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for v.readMetrics(ctx, s, metricsTimeout) && sleep.OrWake(ctx, metricsInterval, s.Done()) {
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// readMetrics asks once, and reports whether it is worth asking again.
func (v *supervisor) readMetrics(ctx context.Context, s *session, timeout time.Duration) bool {
	if v.metrics == nil {
		return false
	}
	call, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := s.Metrics(call, &sinkpb.MetricsRequest{})
	var missing error
	switch {
	case status.Code(err) == codes.Unimplemented:
		_ = v.metrics.Report(nil, nil, s.relay.Clean) // forgets the problem of a binary that this one replaced
		return false
	case err != nil && (ctx.Err() != nil || s.ended()):
		return false
	case status.Code(err) == codes.Unavailable && !s.alive():
		return false
	case err != nil:
		missing = fmt.Errorf("the plugin did not give its metrics: %s", s.reason(err))
	case response.Refused != "":
		missing = errors.New(s.relay.Clean(response.Refused))
	}
	problem := v.metrics.Report(protocol.DecodeMetrics(response), missing, s.relay.Clean)
	if problem == nil {
		return true
	}
	if text := s.relay.Clean(problem.Error()); text != v.metricsLogged && time.Since(v.metricsLoggedAt) >= repeatInterval {
		v.launcher.Log.Warn("some of the plugin's metrics are left out", "error", text)
		v.metricsLogged, v.metricsLoggedAt = text, time.Now()
	}
	return true
}
