package s3

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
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

// passing are codes under a 4xx status that a later attempt may not meet.
var passing = []string{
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

// classify never rejects: a store does not look into an object, so no record
// can be at fault.
func classify(err error) error {
	var code string
	if coded, ok := errors.AsType[codedError](err); ok {
		code = coded.ErrorCode()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)

	var remedy string
	switch status := statusOf(err); {
	case untrusted:
		remedy = "name the store's authority in AWS_CA_BUNDLE"
	case status == http.StatusNotImplemented:
		remedy = "the store lacks a feature; set conditional_writes to false, or check encryption"
	case status < 300, status >= 500, slices.Contains(passing, code),
		status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests,
		status == http.StatusTemporaryRedirect:
		return err
	case code == "NoSuchBucket":
		remedy = "create the bucket, or correct its name"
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
