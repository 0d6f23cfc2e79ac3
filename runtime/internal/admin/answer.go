package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/fleet"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// NoSuchRoute is the message for an unknown path, as it is in Connect.
const NoSuchRoute = "HTTP 404 Not Found"

// Failure is the body of every answer that is not a success, in Connect's shape.
type Failure struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
	// Problems are those of a config file that a reload refused.
	Problems []Problem `json:"problems,omitempty"`
}

// Problem is a fault in a config file.
type Problem = status.Problem

func (f *Failure) Error() string { return f.Message }

func refuse(code int, format string, args ...any) error {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

// answer is a status code and, unless it is nil, a body to send as JSON.
type answer struct {
	code int
	body any
}

func ok(body any) (answer, error) { return answer{http.StatusOK, body}, nil }

func failed(err error) answer {
	if failure, is := errors.AsType[*Failure](err); is {
		return answer{failure.Code, failure}
	}
	code := http.StatusInternalServerError
	switch {
	case errors.Is(err, supervisor.ErrUnknownConnector):
		code = http.StatusNotFound
	case errors.Is(err, supervisor.ErrNotRunning), errors.Is(err, fleet.ErrNotStored):
		code = http.StatusServiceUnavailable
	case errors.Is(err, kafka.ErrGroupActive), errors.Is(err, supervisor.ErrPausedInFile), errors.Is(err, supervisor.ErrNotStarted):
		code = http.StatusConflict
	}
	return answer{code, &Failure{Code: code, Message: err.Error()}}
}

func (a answer) write(w http.ResponseWriter) {
	if a.code == http.StatusUnauthorized {
		// Never Basic: a browser would keep that login, and send it for other pages.
		w.Header().Set("WWW-Authenticate", `Bearer realm="holdfast"`)
	}
	if a.body == nil {
		w.WriteHeader(a.code)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.code)
	_ = json.NewEncoder(w).Encode(a.body) // it fails only if the client has disconnected
}

// readJSON refuses unknown fields: a misspelt one must not change what is done.
func readJSON(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		if _, rest := decoder.Token(); rest != io.EOF {
			err = errors.Join(errors.New("something follows its value"), rest)
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d MiB; send it in parts", maxBodyBytes>>20)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the body is not the JSON that this route takes: %v", err)
	}
	return nil
}
