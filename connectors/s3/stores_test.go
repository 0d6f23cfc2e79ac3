package s3

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// refuseAll answers every call alike. The answer to a HEAD loses its body.
func refuseAll(status int, code string) *script {
	answer := refuse(status, code)
	return &script{answers: map[string]http.HandlerFunc{"head": answer, "get": answer, "put": answer}}
}

func TestARefusalHasOneClassWithOrWithoutConditionalWrites(t *testing.T) {
	long := strings.Repeat("k", 120)
	for _, c := range []struct {
		status          int
		code, key, want string
	}{
		{403, "RequestTimeTooSkewed", "k", "retry"},
		{400, "TokenRefreshRequired", "k", "retry"},
		{403, "InvalidAccessKeyId", "k", "fatal"},
		{400, "KeyTooLongError", long, "reject"},
		{400, "XMinioInvalidObjectName", long, "reject"},
		{400, "XMinioInvalidObjectName", "k", "fatal"}, // the prefix or the template is at fault
	} {
		for _, conditional := range []bool{true, false} {
			sink := refuseAll(c.status, c.code).open(t, fmt.Sprintf(`{"name": "{key}-{key}-{batch_id}", "conditional_writes": %v}`, conditional))
			if message := fixture.Write(t, sink, fixture.Keyed(c.key+"=v"), c.want); c.want != "reject" && !strings.Contains(message, c.code) {
				t.Errorf("%q does not name %s", message, c.code)
			}
		}
	}
}

// Google's front end changes that header before it checks the signature.
func TestAcceptEncodingIsNotSigned(t *testing.T) {
	store := new(script)
	sink := store.open(t, `{}`)
	fixture.Write(t, sink, fixture.Batch("v"), "ok")
	fixture.Write(t, sink, large(), "ok")
	store.expect(t, "head put head begin part complete")
	for call, request := range store.requests {
		if signed := request.Header.Get("Authorization"); !strings.Contains(signed, "SignedHeaders=") || strings.Contains(signed, "accept-encoding") {
			t.Errorf("%s is signed as %s", call, signed)
		}
	}
}
