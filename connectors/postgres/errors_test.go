package postgres

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestOutagesAreNotTheRowsFault(t *testing.T) {
	for name, err := range map[string]*pgconn.PgError{
		"disk full":     {Code: "53100"},
		"out of memory": {Code: "53200"},
		"deadlock":      {Code: "40P01"},
		"shutdown":      {Code: "57P01"},
		"I/O error":     {Code: "58030"},
		"wraparound":    {Code: limitExceeded, File: "varsup.c"},
		"corruption":    {Code: internalError, File: "nbtpage.c"},
	} {
		if isRowFault(err) || mayDependOnRow(err) {
			t.Errorf("%s blames the row", name)
		}
		wantError(t, classify(err), connectors.ClassRetry, err.Code)
	}
}

func TestReasonsCanBeStored(t *testing.T) {
	reason := newRejection(0, errors.New("\x00a\xff"+strings.Repeat("é", 2000))).Reason
	if !utf8.ValidString(reason) || strings.ContainsRune(reason, 0) || len(reason) > maxReasonBytes+10 {
		t.Errorf("reason = %q", reason)
	}
}
