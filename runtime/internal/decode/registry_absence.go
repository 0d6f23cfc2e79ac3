package decode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

// Registries say "not found" for more than a schema that does not exist. The
// checks in this file keep those answers from making dead letters of good records.

var errNoGUIDs = errors.New("which has no GUIDs, so the format may be wrong")

// saysMissing reports whether a 404 comes from a registry, and not from a proxy or a wrong URL.
func saysMissing(answer *sr.ResponseError) bool {
	codes := []int{sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code, sr.ErrSchemaNotFound.Code}
	return answer.StatusCode == http.StatusNotFound && slices.Contains(codes, answer.ErrorCode)
}

// isUnknownRoute reports whether the server knows nothing of the path that was asked for.
func isUnknownRoute(err error) bool {
	statuses := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	answer, answered := errors.AsType[*sr.ResponseError](err)
	return answered && !saysMissing(answer) && slices.Contains(statuses, answer.StatusCode)
}

// isRefusal reports whether the server declined a request, as it would again.
func isRefusal(err error) bool {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	return answered && (isUnknownRoute(err) || saysMissing(answer) ||
		answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden)
}

// judgeWithoutGUIDs classifies a GUID that the server has no route to look up.
func (c *registryClient) judgeWithoutGUIDs(ctx context.Context, ref schemaRef) error {
	// Asking for id 0 tells a registry, which answers with its own error code, from a wrong URL.
	schema, err := c.api.SchemaByID(ctx, 0)
	if err := c.judge(ref.String(), schema, err); IsOutage(err) || IsFatal(err) {
		return err
	}
	if ref.inHeader {
		// Only a serializer writes the header, so the record is sound.
		return outageError{fmt.Errorf("a header names %v, but the schema registry at %s cannot look up GUIDs; "+
			"set kafka.schema_registry.url to the producer's registry, or let /schemas/guids through its gateway", ref, c.host)}
	}
	return fmt.Errorf("the first byte announces a GUID, and %v %w, %w", ref, errNotRegistered, errNoGUIDs)
}

// checkStocked fails for a registry with no schemas, which has lost its data or is the wrong one, and
// would make every record a dead letter. A registry that refuses to list its schemas passes.
func (c *registryClient) checkStocked(ctx context.Context) error {
	ctx = sr.WithParams(ctx, sr.ShowDeleted)
	subjects, err := c.api.Subjects(ctx)
	switch {
	case isRefusal(err), len(subjects) > 0:
		return nil
	case err != nil:
		return fmt.Errorf("the registry at %s failed to list its subjects, so it may be down", c.host)
	}
	// Apicurio lists the subjects of its default group alone, but the schemas of all.
	if schemas, err := c.api.AllSchemas(sr.WithParams(ctx, sr.Limit(1))); err == nil && len(schemas) > 0 {
		return nil
	}
	return fmt.Errorf("the registry at %s shows no schemas at all; restore them, or check kafka.schema_registry.url and the right to read them", c.host)
}

// checkNotHidden fails for a schema that exists, but not for these credentials.
// Karapace answers a forbidden id as it does a missing one.
func (c *registryClient) checkNotHidden(ctx context.Context, ref schemaRef) error {
	if !c.hasCredentials || ref.byGUID || ref.id == 0 {
		return nil
	}
	// Karapace lists no versions for such an id, where other registries say that it is missing.
	_, err := c.api.SchemaVersionsByID(ctx, int(ref.id))
	if isRefusal(err) {
		return nil
	}
	var highest int
	if err == nil {
		highest, err = c.highestID(ctx)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the registry at %s failed to say whether it hides the schema; it may be down, or show these credentials no subject", c.host)
	case int(ref.id) <= highest:
		return fmt.Errorf("the registry at %s has given out ids up to %d, so it hides this one; "+
			"grant the credentials in kafka.schema_registry the right to read its subject", c.host, highest)
	}
	return nil
}

// highestID returns the last id that the registry gave out, or 0 if it does not
// say. It says so only along with a schema that may be read.
func (c *registryClient) highestID(ctx context.Context) (int, error) {
	const latest = -1
	subjects, err := c.api.Subjects(ctx)
	if err != nil || len(subjects) == 0 {
		return 0, cmp.Or(err, errNoSchema)
	}
	readable, err := c.api.SchemaByVersion(ctx, subjects[0], latest)
	if err != nil {
		return 0, err
	}
	var answer struct {
		MaxID int `json:"maxId"`
	}
	err = c.api.Do(sr.WithParams(ctx, sr.FetchMaxID), http.MethodGet, fmt.Sprintf("/schemas/ids/%d", readable.ID), nil, &answer)
	return answer.MaxID, err
}
