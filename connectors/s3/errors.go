package s3

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

type (
	statusError interface {
		error
		HTTPStatusCode() int
	}
	codedError interface {
		error
		ErrorCode() string
	}
)

// transientCodes are the error codes that are worth a retry despite a 4xx status.
var transientCodes = []string{
	"RequestTimeout", "RequestTimeTooSkewed", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch", "NoSuchUpload", "InvalidPart",
	"OperationAborted", "ConditionalRequestConflict", "SlowDown", "Throttling", "ThrottlingException", "KMS.ThrottlingException",
	"IDPCommunicationError", "TokenRefreshRequired", "QuotaExceeded", "XMinioAdminBucketQuotaExceeded",
}

// statusOf returns 0 if there was no response.
func statusOf(err error) int {
	if answer, ok := errors.AsType[statusError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

func codeOf(err error) string {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.ErrorCode()
	}
	return ""
}

// isUnexplained reports whether a HEAD was refused for one of many reasons, which only a body would tell apart.
func isUnexplained(err error) bool {
	return statusOf(err) == http.StatusForbidden || statusOf(err) == http.StatusBadRequest
}

// refusesLength reports whether the store refused a name for its length. MinIO uses the same code
// for invalid characters, so the name's length is checked too.
func refusesLength(err error, name string) bool {
	code := codeOf(err)
	return code == "KeyTooLongError" || code == "XMinioInvalidObjectName" && objects.CheckSegments(name) != nil
}

// classify never rejects: a store does not look into an object, so no record
// can be at fault.
func classify(err error) error {
	code := codeOf(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)

	var remedy string
	switch status := statusOf(err); {
	case untrusted:
		remedy = "name the store's authority in AWS_CA_BUNDLE"
	case status == http.StatusNotImplemented:
		remedy = "the store lacks a feature; set conditional_writes to false, or check encryption"
	case status < 300, status >= 500, slices.Contains(transientCodes, code),
		status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests,
		status == http.StatusTemporaryRedirect:
		return err
	case code == "NoSuchBucket":
		remedy = "create the bucket, or correct its name"
	case code == "InvalidObjectState":
		remedy = "restore the object from its archive, so that it can be compared with the batch"
	case status < 400, code == "AuthorizationHeaderMalformed":
		remedy = "check region and endpoint"
	case status == http.StatusUnauthorized, status == http.StatusForbidden, code == "ExpiredToken", code == "InvalidToken":
		remedy = "check the credentials, and that they may put and get objects under the prefix"
	case status == http.StatusRequestEntityTooLarge, code == "EntityTooLarge":
		remedy = "lower part_size"
	default:
		remedy = "check the sink's settings against the store's"
	}
	return connectors.Fatal(fmt.Errorf("%w; %s", err, remedy))
}
