package http

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// maxRetryAfter keeps a receiver's slip from parking a partition for days.
const maxRetryAfter = time.Hour

var statusPattern = regexp.MustCompile(`^[345](\d\d|xx)$`)

// statuses gives the class of a code, as "429", or of a hundred, as "5xx".
type statuses map[string]connectors.Class

// newStatuses lets a list that the user wrote take codes from the other's default.
func newStatuses(retry, reject []string) (statuses, error) {
	lists := []struct {
		key               string
		class             connectors.Class
		written, defaults []string
	}{
		{"retry_statuses", connectors.ClassRetry, retry, []string{"408", "429", "5xx"}},
		{"reject_statuses", connectors.ClassReject, reject, []string{"400", "413", "422"}},
	}
	classes := statuses{}
	var problems []error
	for _, list := range lists {
		for _, status := range list.written {
			if status = strings.ToLower(status); !statusPattern.MatchString(status) {
				problems = append(problems, fmt.Errorf("%s: %q is neither a code from 300 to 599 nor a class such as 5xx", list.key, status))
			} else if class, listed := classes[status]; listed && class != list.class {
				problems = append(problems, fmt.Errorf("%s: %s is in retry_statuses too; keep it in one list", list.key, status))
			}
			classes[status] = list.class
		}
	}
	for _, list := range lists {
		for _, status := range list.defaults {
			if _, listed := classes[status]; !listed && list.written == nil {
				classes[status] = list.class
			}
		}
	}
	return classes, errors.Join(problems...)
}

// classify gives the cause of a response outside 2xx its class.
func (s statuses) classify(response *http.Response, cause error) error {
	code := strconv.Itoa(response.StatusCode)
	class, listed := s[code]
	if !listed {
		class, listed = s[code[:1]+"xx"]
	}
	switch {
	case listed && class == connectors.ClassReject:
		return connectors.Reject(cause)
	case listed:
		return connectors.RetryAfter(cause, retryAfter(response.Header, time.Now()))
	case response.StatusCode/100 == 3:
		return connectors.Fatal(fmt.Errorf("%w; redirects are not followed, so set url to the final address", cause))
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return connectors.Fatal(fmt.Errorf("%w; check the credentials", cause))
	}
	return connectors.Fatal(fmt.Errorf("%w; check url and method, or add %s to retry_statuses or reject_statuses", cause, code))
}

// retryAfter reads seconds or a date. A date is measured against the
// response's own, since the two clocks may differ.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}
