package catalog

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/retryafter"
)

const checkAddress = "check catalog.url, which ends before /v1, and catalog.warehouse"

var errNotCatalog = errors.New("the answer is not that of an Iceberg REST catalog; check catalog.url and any proxy")

// answerError is an answer other than success. Its kind is empty unless the
// catalog itself gave it, and not a gateway.
type answerError struct {
	status        int
	kind, message string
}

func (e *answerError) Error() string {
	if e.kind == "" {
		return fmt.Sprintf("the catalog, or something before it, answered %d %s", e.status, http.StatusText(e.status))
	}
	return fmt.Sprintf("the catalog answered %d %.100s: %.500s", e.status, e.kind, e.message)
}

// Status returns the HTTP status behind an error, or 0 if there was no answer.
func Status(err error) int {
	if answer, ok := errors.AsType[*answerError](err); ok {
		return answer.status
	}
	return 0
}

// IsMissing reports whether the catalog itself said that a table or its namespace does not exist.
// A plain NotFoundException is not that: Apache's catalog gives it when its store lacks a table's metadata file.
func IsMissing(err error) bool {
	answer, ok := errors.AsType[*answerError](err)
	return ok && answer.status == http.StatusNotFound && !slices.Contains([]string{"", "NoSuchWarehouseException", "NotFoundException"}, answer.kind)
}

// isNotFound reports whether the catalog itself answered 404, for whatever reason.
func isNotFound(err error) bool {
	answer, ok := errors.AsType[*answerError](err)
	return ok && answer.status == http.StatusNotFound && answer.kind != ""
}

// IsInvalid reports whether the catalog itself found fault with what a request asked for.
func IsInvalid(err error) bool {
	answer, ok := errors.AsType[*answerError](err)
	return ok && answer.status == http.StatusBadRequest && answer.kind != ""
}

// refusal never rejects, since a catalog sees no record. It hides an OAuth2 token, which the worker cannot know.
func refusal(response *http.Response, token string) error {
	var body struct {
		Error struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &body) // a gateway's page says nothing more
	err := &answerError{status: response.StatusCode, kind: body.Error.Type, message: body.Error.Message}
	if token != "" {
		err.message = strings.ReplaceAll(err.message, token, connectors.Secret(token).String())
	}
	const authenticationTimeout = 419
	switch status := err.status; {
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict,
		status == http.StatusTooManyRequests, status == authenticationTimeout:
		return connectors.RetryAfter(err, retryafter.Delay(response.Header))
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return connectors.Fatal(fmt.Errorf("%w; check catalog.auth, and what it is allowed to do", err))
	case err.kind == "":
		return connectors.Fatal(fmt.Errorf("%w; %s", err, checkAddress))
	}
	return connectors.Fatal(err)
}

func unreachable(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return connectors.Fatal(fmt.Errorf("%w; check catalog.tls.ca_file and catalog.tls.server_name", err))
	}
	return err
}
