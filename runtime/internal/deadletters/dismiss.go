package deadletters

import "context"

// Dismissal is what came of dismissing letters.
type Dismissal struct {
	Connector string `json:"connector"`
	Topic     string `json:"topic"`
	DryRun    bool   `json:"dry_run"`
	// Dismissed counts the letters that have their receipt or, in a dry run, would get one.
	Dismissed        int64 `json:"dismissed"`
	AlreadyDismissed int64 `json:"already_dismissed"`
	AlreadyReplayed  int64 `json:"already_replayed"`
	// Causes are those of the letters that were pending.
	Causes []*Group `json:"causes"`
	Others Others   `json:"other_connectors"`
}

// Dismiss records that the pending letters which filter selects are not to be replayed. They stay
// in the DLQ. The counts are valid after an error too.
func (q *Queue) Dismiss(ctx context.Context, filter Filter, dryRun bool) (d Dismissal, err error) {
	d = Dismissal{Connector: q.spec.Connector.Name, Topic: q.Topic(), DryRun: dryRun, Causes: []*Group{}, Others: Others{}}
	if q.ranges == nil {
		return d, nil
	}
	causes, marking := groups{}, marker{queue: q, fate: Dismissed}
	if !dryRun {
		// Without the lock, a dismissal could override the receipt of a replay that is under way.
		if marking.lock, err = q.beginWriting(ctx); err != nil {
			return d, err
		}
		defer marking.lock.release()
	}
	known, err := q.readReceipts(ctx)
	if err != nil {
		return d, err
	}
	d.Others, err = q.walk(ctx, "dismissing", filter, known, func(e *Entry) error {
		switch e.Fate {
		case Pending:
			causes.count(e.Cause, e.Origin(), e.Time(), Dismissed)
			return marking.add(ctx, e.Place)
		case Dismissed:
			d.AlreadyDismissed++
		case Replayed, Corrected:
			d.AlreadyReplayed++
		}
		return nil
	})
	if err == nil {
		err = marking.flush(ctx)
	}
	d.Dismissed, d.Causes = marking.marked, causes.largestFirst()
	return d, err
}
