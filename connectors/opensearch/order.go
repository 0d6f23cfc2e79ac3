package opensearch

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// putInOrder moves each item to the index of its action, and reports whether it could. OpenSearch,
// and some versions of Elasticsearch such as 8.8, mix up the items of documents that an ingest
// pipeline dropped or failed. They use the right set of indexes, but fill them in the order in
// which the documents finished. Without this, a document that failed could be taken for one that
// was dropped on purpose.
func putInOrder(lines []byte, request []action, items []item) bool {
	var places []int
	byID := map[string]item{}
	for i := range items {
		if a := items[i].answer(); a.ID != "" && (a.Result == "noop" || a.Error != nil && a.Error.Type != versionConflict) {
			places, byID[a.ID] = append(places, i), items[i]
		}
	}
	var matched []item
	for _, i := range places {
		id, _ := jsontext.AppendUnquote(nil, lines[request[i].idStart:request[i].idEnd]) // the sink quoted it
		if found, ok := byID[string(id)]; ok {
			matched = append(matched, found)
			delete(byID, string(id))
		}
	}
	if len(matched) < len(places) {
		// A key repeats, or the pipeline sets ids. Among equal answers the order does not matter.
		return !slices.ContainsFunc(places, func(i int) bool { return !items[i].answer().isLike(items[places[0]].answer()) })
	}
	for n, i := range places {
		items[i] = matched[n]
	}
	return true
}

func (a answer) isLike(b answer) bool {
	return a.Status == b.Status && (a.Error == nil) == (b.Error == nil) && (a.Error == nil || a.Error.Type == b.Error.Type)
}
