// Package testenv gives tests their brokers, servers and binaries.
package testenv

import (
	"os"
	"testing"
)

// Require returns the variable in which `make test-real` names a server or a
// tool. Without it the test is skipped or, in CI, fails.
func Require(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s is not set; run this test through make test-real", variable)
		}
		t.Skipf("%s is not set; make test-real starts what this test needs", variable)
	}
	return value
}
