package project

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const firstOrder = `{"id":"first-order"}`

// moveOneRecord runs a command in dir until it has committed a record of the
// topic orders, and returns the command's standard output.
func moveOneRecord(t *testing.T, dir, group, name string, args ...string) string {
	t.Helper()
	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic("orders", 1)
	kafka.Produce(&kgo.Record{Topic: "orders", Value: []byte(firstOrder)})

	var stdout strings.Builder
	worker := exec.CommandContext(t.Context(), name, args...)
	worker.Dir, worker.Stdout, worker.Stderr = dir, &stdout, t.Output()
	worker.Env = append(os.Environ(), "KAFKA_BROKER="+kafka.Brokers[0], "HOLDFAST_ADMIN_LISTEN=off")
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the commit", func() bool {
		offset, _ := kafka.Committed(group, "orders", 0)
		return offset == 1
	})
	if err := worker.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := worker.Wait(); err != nil {
		t.Fatal(err)
	}
	return stdout.String()
}

// runStarter has an installed worker write its starter config, and run it.
func runStarter(t *testing.T, holdfast string) {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, nil, holdfast, "init")
	moveOneRecord(t, dir, "holdfast-orders", holdfast, "run")
	if files, _ := filepath.Glob(filepath.Join(dir, "out", "orders-*")); len(files) != 1 || read(t, files[0]) != firstOrder+"\n" {
		t.Fatalf("the worker wrote %q", files)
	}
}

func TestTheStarterConfigMovesRecords(t *testing.T) {
	t.Parallel()
	runStarter(t, withPlugins(t))
}

// scaffoldPlugin builds the plugin mydb, outside the checkout.
func scaffoldPlugin(t *testing.T, holdfast, binary string) {
	workshop := t.TempDir()
	run(t, workshop, nil, holdfast, "plugins", "new", "mydb")
	run(t, filepath.Join(workshop, "holdfast-sink-mydb"), nil, "go", "build", "-o", binary, ".")
}

func TestANewPluginBuildsElsewhereAndRunsWhenDroppedIn(t *testing.T) {
	t.Parallel()
	holdfast, site := testenv.Binary(t, "./cmd/holdfast"), t.TempDir()
	binary := filepath.Join(site, "plugins", "holdfast-sink-mydb")
	scaffoldPlugin(t, holdfast, binary)

	stored := filepath.Join(site, "stored")
	write(t, filepath.Join(site, "holdfast.yaml"), fmt.Sprintf(`
kafka: {brokers: ["${KAFKA_BROKER}"]}
connectors:
  - {name: mine, topics: [orders], sink: {plugin: mydb, config: {path: %q}}}`, stored))
	moveOneRecord(t, site, "holdfast-mine", holdfast, "run")
	if !strings.Contains(read(t, stored), base64.StdEncoding.EncodeToString([]byte(firstOrder))) {
		t.Fatalf("the plugin stored %q", read(t, stored))
	}
	if report := run(t, site, nil, holdfast, "plugins", "test", binary, "--set", "path="+stored); !strings.Contains(report, "passed") {
		t.Fatal(report)
	}
}

func TestAProgramEmbedsTheWorker(t *testing.T) {
	t.Parallel()
	output := moveOneRecord(t, testenv.Root(), "holdfast-printed", testenv.Binary(t, "./examples/embed"), "examples/embed/holdfast.yaml")
	if want := `order 0 "{\"id\":\"first-order\"}"` + "\n"; output != want {
		t.Fatalf("it printed %q, want %q", output, want)
	}
}

func TestWrongUseHasItsOwnExitCodeAndAllProblemsComeAtOnce(t *testing.T) {
	t.Parallel()
	holdfast := withPlugins(t)
	path := write(t, filepath.Join(t.TempDir(), "holdfast.yaml"), `connectors:
  - name: c
    topics: [t]
    commit_interval: 5
    transforms: [{renam: {a: b}}]
    sink: {plugin: file, config: {dir: out, fromat: lines}}
  - {name: d, topics: [t], sink: {plugin: htp}}
kafka: {tls: {ca_file: absent.pem}}
`)
	problems := []string{":4: ", "needs a unit", ":5: ", "mean rename", ":6: ", `"format"`, ":7: ", "http", ":8: ", "absent.pem"}
	for args, want := range map[string][]string{
		"validate -c " + path:        problems,
		"run -c " + path:             problems,
		"validate --json -c " + path: {`"valid": false`, `"line": 6`},
		"run -c " + path + ".absent": {"no such file"},
		"run --frobnicate":           {"unknown flag"},
	} {
		command := exec.Command(holdfast, strings.Fields(args)...)
		output, _ := command.CombinedOutput()
		for _, part := range want {
			if code := command.ProcessState.ExitCode(); code != 2 || !strings.Contains(string(output), part) {
				t.Errorf("holdfast %s exited with %d, and should have said %q:\n%s", args, code, part, output)
			}
		}
	}
}
