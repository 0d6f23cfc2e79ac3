package http

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/duplicate"
	"github.com/holdfast-sink/holdfast/connectors/internal/retryafter"
)

var statusPattern = regexp.MustCompile(`^[345](\d\d|xx)$`)

// statuses maps a code ("429") or a range of codes ("5xx") to its error class.
type statuses map[string]connectors.Class

// newStatuses applies the defaults of each list that is unset. A code that the
// user listed overrides the other list's default for it.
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

// classify wraps cause in the error class of a response outside 2xx. A witness was delivered
// before, so its conflict shows that the receiver has it, whatever the lists say.
func (s statuses) classify(response *http.Response, witness bool, cause error) error {
	code := strconv.Itoa(response.StatusCode)
	class, listed := s[code]
	if !listed {
		class, listed = s[code[:1]+"xx"]
	}
	switch {
	case response.StatusCode == http.StatusConflict && (witness || listed && class == connectors.ClassReject):
		return duplicate.Reject(cause)
	case listed && class == connectors.ClassReject:
		return connectors.Reject(cause)
	case listed:
		return connectors.RetryAfter(cause, retryafter.Delay(response.Header))
	case response.StatusCode/100 == 3:
		return connectors.Fatal(fmt.Errorf("%w; redirects are not followed, so set url to the final address", cause))
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return connectors.Fatal(fmt.Errorf("%w; check the credentials", cause))
	}
	return connectors.Fatal(fmt.Errorf("%w; check url and method, or add %s to retry_statuses or reject_statuses", cause, code))
}
