//go:build real

package transform

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// TestRealConnectAnswers shows that the checked-in answers are Connect's own.
// Debezium's are checked too if debezium-core 3.2 and its dependencies are on the class path.
func TestRealConnectAnswers(t *testing.T) {
	classpath := testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	questions := loadQuestions(t)
	in, out := filepath.Join(t.TempDir(), "questions.json"), filepath.Join(t.TempDir(), "answers.json")
	if err := os.WriteFile(in, toJSON(t, questions), 0o600); err != nil {
		t.Fatal(err)
	}
	java := exec.CommandContext(t.Context(), "java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-cp", classpath, "testdata/ConnectAnswers.java", in, out)
	if output, err := java.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	live := fromJSON[map[string]connectRecord](t, readFile(t, out))
	stored := fromJSON[map[string]connectRecord](t, readFile(t, answersFile))

	var lines []string
	for _, q := range questions {
		answer, answered := live[q.Name]
		if !answered {
			if !strings.HasPrefix(q.Name, "debezium") || strings.Contains(classpath, "debezium-core") {
				t.Fatalf("%s: no answer", q.Name)
			}
			t.Logf("%s: not checked, as Debezium is not on the class path", q.Name)
			answer = stored[q.Name]
		}
		if diff := cmp.Diff(stored[q.Name], answer, cmpopts.EquateEmpty()); diff != "" && !*update {
			t.Errorf("%s: run with -update if Connect has changed; -stored +live:\n%s", q.Name, diff)
		}
		lines = append(lines, fmt.Sprintf("%s: %s", toJSON(t, q.Name), toJSON(t, answer)))
	}
	if *update {
		if err := os.WriteFile(answersFile, []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
