package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/duplicate"
)

// SQLSTATE codes.
const (
	protocolViolation       = "08P01"
	sequenceExhausted       = "2200H"
	untranslatableCharacter = "22P05"
	uniqueViolation         = "23505"
	checkViolation          = "23514"
	exclusionViolation      = "23P01"
	readOnlyTransaction     = "25006"
	insufficientPrivilege   = "42501"
	syntaxError             = "42601"
	invalidName             = "42602"
	nameTooLong             = "42622"
	wrongObjectType         = "42809"
	undefinedTable          = "42P01"
	noUniqueIndex           = "42P10"
	viewCheckViolation      = "44000"
	limitExceeded           = "54000"
	tooManyColumns          = "54011"
	wrongObjectState        = "55000"
	raisedException         = "P0001"
	internalError           = "XX000"
)

const maxReasonBytes = 1000

// rejection is one record at fault. Its JSON is part of the bookkeeping format.
type rejection struct {
	Index  int    `json:"index"`
	Reason string `json:"reason"`
	// duplicate is not stored: it matters only for a witness, which is never sealed.
	duplicate bool
}

func (r rejection) Error() string { return r.Reason }

func (r rejection) outcome() error {
	if r.duplicate {
		return duplicate.Reject(r)
	}
	return connectors.Reject(r)
}

// newRejection keeps the reason to what jsonb can store, so that a repeat of
// the batch gives the very same one.
func newRejection(index int, cause error) rejection {
	reason := cause.Error()
	if server, ok := errors.AsType[*pgconn.PgError](cause); ok && server.Detail != "" && !quotesRow(server) {
		reason += ": " + server.Detail
	}
	reason = strings.ReplaceAll(reason[:min(len(reason), maxReasonBytes)], "\x00", `\0`)
	code := sqlState(cause)
	return rejection{index, strings.ToValidUTF8(reason, "\uFFFD"), code == uniqueViolation || code == exclusionViolation}
}

// quotesRow reports whether an error's detail has a row's values, as in "Failing row contains".
// Reasons reach the log, and the letter has the record anyway.
func quotesRow(server *pgconn.PgError) bool {
	return (classOf(server) == "23" || server.Code == viewCheckViolation) && server.Routine != "exec_stmt_raise"
}

func fatalf(format string, args ...any) error { return connectors.Fatal(fmt.Errorf(format, args...)) }

func isFatal(err error) bool {
	class, _ := connectors.Classify(err)
	return class == connectors.ClassFatal
}

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// outageCodes start the codes that concern the connection, the transaction, the
// server's resources or its health, and so are never a row's fault.
var outageCodes = []string{
	"08", "0B", "25", "26", "28", "2D", "3B", "40", "53", "55", "57", "58", "72", "F0", "HV", "XX001", "XX002", sequenceExhausted,
}

// isOutage reports whether the error alone shows that no row is at fault.
func isOutage(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return !ok || server.SeverityUnlocalized == "FATAL" || server.SeverityUnlocalized == "PANIC" ||
		slices.ContainsFunc(outageCodes, func(start string) bool { return strings.HasPrefix(server.Code, start) })
}

// rowSizeChecks are the server's source files whose limits are those of one
// row. Others use the same code for outages, such as transaction ID wraparound.
var rowSizeChecks = []string{
	"indextuple.c", "nbtutils.c", "nbtinsert.c", "hashinsert.c", "ginentrypage.c", "gist.c", "gistsplit.c", "spgdoinsert.c",
	"brin_pageops.c", "hio.c", "jsonb.c", "jsonb_util.c", "arrayfuncs.c", "tsvector.c", "to_tsany.c",
}

// isRowFault reports whether the error itself says that data is at fault.
func isRowFault(server *pgconn.PgError) bool {
	switch server.Code {
	case sequenceExhausted:
		return false
	case checkViolation:
		return !isMissingPartition(server)
	case viewCheckViolation:
		return true
	case limitExceeded:
		return slices.Contains(rowSizeChecks, server.File)
	}
	return strings.HasPrefix(server.Code, "22") || strings.HasPrefix(server.Code, "23")
}

// storageFile matches the server's source files for tables, indexes and transactions.
var storageFile = regexp.MustCompile(`^(nbt|gin|gist|hash|brin|spg|heap|index|toast|detoast|buf|md\.|exec|node|multixact|varsup|async)`)

// mayDependOnRow reports whether the row is at fault if other values pass. A
// damaged index, or a missing partition, right or function, also stops only some rows.
func mayDependOnRow(server *pgconn.PgError) bool {
	switch server.Code {
	case syntaxError, invalidName, nameTooLong:
		return true
	case limitExceeded, internalError:
		return isRowFault(server) || !storageFile.MatchString(server.File)
	case raisedException, viewCheckViolation:
		return false
	}
	return !isOutage(server) && !isMissingPartition(server) && !slices.Contains([]string{"3D", "3F", "42"}, classOf(server))
}

func classOf(server *pgconn.PgError) string { return server.Code[:min(2, len(server.Code))] }

func isMissingPartition(server *pgconn.PgError) bool {
	// postgres_fdw relays only the other server's code and message.
	return server.Code == checkViolation && (server.Routine == "ExecFindPartition" ||
		server.File == "connection.c" && strings.HasPrefix(server.Message, "no partition of relation"))
}

// classify makes an error fatal if only an operator can mend it. The rest are retried.
func classify(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || isFatal(err) {
		return err
	}
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		switch server.Code {
		case wrongObjectState: // the database allows no connections for now
			return err
		case protocolViolation:
			return classifyPoolerRefusal(err, server.Message)
		}
	}
	switch server.Code {
	case insufficientPrivilege:
		return fatalf("%w; grant the right to the sink's role", err)
	case raisedException:
		return fmt.Errorf("%w; to reject the record instead, raise check_violation", err)
	case noUniqueIndex:
		return fatalf("%w; add a unique index on exactly the columns of primary_key", err)
	case sequenceExhausted, tooManyColumns, wrongObjectState:
		return connectors.Fatal(err)
	}
	if isMissingPartition(server) {
		return fmt.Errorf("%w; create the partition, or a default one: %s", err, server.Detail)
	}
	switch classOf(server) {
	case "28":
		return fatalf("%w; check the user and the password", err)
	case "0A", "3D", "3F", "42": // unsupported; no such database; no such schema; a wrong name or type
		return connectors.Fatal(err)
	}
	return err
}

// classifyPoolerRefusal reads the message, as PgBouncer has one code for all.
// No record has been sent yet, so none can have supplied the text.
func classifyPoolerRefusal(err error, message string) error {
	switch {
	case strings.HasSuffix(message, "authentication failed"), message == "no such user":
		return fatalf("%w; check the user and the password", err)
	case strings.HasPrefix(message, "unsupported startup parameter"):
		return fatalf("%w; the pooler cannot pass it on, so take it out of url and use ALTER ROLE … SET", err)
	}
	return err
}
