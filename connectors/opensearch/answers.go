package opensearch

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/duplicate"
)

// answer is what the cluster says of one action.
type answer struct {
	ID     string `json:"_id"`
	Status int    `json:"status"`
	// Result is "noop" for a document that a pipeline dropped.
	Result string   `json:"result"`
	Error  *failure `json:"error"`
	// FailureStore is "used" when Elasticsearch answers 201 for a document that it refused.
	FailureStore string `json:"failure_store"`
}

// item holds an answer under its action's verb.
type item struct {
	Index  answer `json:"index"`
	Create answer `json:"create"`
	Update answer `json:"update"`
	Delete answer `json:"delete"`
}

func (i *item) answer() answer {
	switch {
	case i.Index.Status != 0:
		return i.Index
	case i.Create.Status != 0:
		return i.Create
	case i.Update.Status != 0:
		return i.Update
	}
	return i.Delete
}

var errFailureStore = connectors.Reject(errors.New("the data stream refused the document and put it in its failure store; search NAME::failures for the reason"))

// errPresumedOlder counts as delivered: a newer record seems to have taken effect, but no topic id confirms it.
var errPresumedOlder = errors.New("the record is presumed older than its document")

// outcome is nil if the action took effect, or a newer one already has. byField says that the
// record named its own index.
func (a answer) outcome(sent action, config *Config, byField bool) error {
	f := a.Error
	switch {
	case f == nil && a.FailureStore == "used":
		return errFailureStore
	case f == nil && (a.Status/100 == 2 || a.Status == http.StatusNotFound && sent.isDelete):
		return nil
	case f == nil:
		return fmt.Errorf("the cluster answered status %d for a document, with no reason", a.Status)
	case f.Type == "index_not_found_exception" && sent.isDelete && sent.version.plain == 0:
		// Only a delete with a version makes the cluster create the index.
		return nil
	case f.Type == versionConflict && sent.isUpdate:
		// Another writer changed the document between the cluster's read and its write.
		return f
	case f.Type == versionConflict:
		return conflictOutcome(f, sent, config.DataStream)
	case f.blamesDocument(a.Status, config.Pipeline != ""),
		byField && (f.Type == "index_not_found_exception" || f.Type == "invalid_index_name_exception"):
		return connectors.Reject(f)
	case isOutage(a.Status, f):
		return f
	}
	return connectors.Fatal(fmt.Errorf("%w; check the index, its pipeline and the user's rights", f))
}

// A conflict's reason starts with the document's id, so only its end is the cluster's own.
var alreadyExists = regexp.MustCompile(`document already exists \(current version \[\d+\]\)$`)

func conflictOutcome(f *failure, sent action, dataStream bool) error {
	stored, versioned := storedVersion(f.Reason)
	switch {
	case dataStream && alreadyExists.MatchString(f.Reason):
		return nil
	case !versioned || sent.version.plain == 0:
		// The sink set no version, so this is a witness, or a pipeline took a condition from the document.
		return duplicate.Reject(f)
	}
	switch possible, confirmed := sent.version.isFollowedBy(stored); {
	case possible && confirmed:
		return nil
	case possible:
		return errPresumedOlder
	}
	return duplicate.Reject(fmt.Errorf("the document has a higher version; to replace it, set versioning to none or fill a new index. "+
		"It is from an earlier topic of this name, another partition, another program or, in a replay of dead letters, a later record: %w", f))
}

func classOf(err error) connectors.Class {
	class, _ := connectors.Classify(err)
	return class
}
