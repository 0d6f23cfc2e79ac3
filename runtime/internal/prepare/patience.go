package prepare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/sleep"
)

const outageDelay = 200 * time.Millisecond

// AddWithin is [Preparer.Add] for a command, which waits out an outage of the registry for only so long.
func (p *Preparer) AddWithin(ctx context.Context, patience time.Duration, original *connectors.Record, in *delivery.Intake) error {
	for began := time.Now(); ; {
		switch err := p.Add(ctx, original, in); {
		case !errors.Is(err, ErrOutage):
			return err
		case time.Since(began) >= patience:
			return fmt.Errorf("gave up on the schema registry after %v: %w", patience, err)
		case !sleep.For(ctx, outageDelay):
			return ctx.Err()
		}
	}
}
