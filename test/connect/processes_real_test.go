//go:build real

package connect

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func write(t *testing.T, path string, lines ...string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// compileStandIn returns a classpath with Kafka's jars and the stand-in sink.
func compileStandIn(t *testing.T) string {
	jars, classes := testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH"), t.TempDir()
	javac := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes, "testdata/FileStreamSinkConnector.java")
	if output, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	write(t, filepath.Join(classes, "META-INF", "services", "org.apache.kafka.connect.sink.SinkConnector"), "standin.FileStreamSinkConnector")
	return classes + string(os.PathListSeparator) + jars
}

func connectStandalone(classpath string, properties ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true",
		"-Dlog4j2.configurationFile=" + filepath.Join(testenv.Root(), "test", "servers", "kafka-log4j2.properties"),
		"-cp", classpath, "org.apache.kafka.connect.cli.ConnectStandalone",
	}, properties...)...)
}

func holdfast(t *testing.T, args ...string) *exec.Cmd {
	testenv.Binary(t, "./cmd/holdfast-sink-file")
	return exec.Command(testenv.Binary(t, "./cmd/holdfast"), args...)
}

// outputOf returns the standard output of a command that must end with code.
func outputOf(t *testing.T, command *exec.Cmd, code int) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if command.ProcessState.ExitCode() != code {
		t.Fatalf("%v: %v, want exit code %d\n%s%s", command.Args[1:], err, code, output, &stderr)
	}
	return string(output)
}

// serve starts a worker of either kind, and returns what stops it with SIGTERM.
func serve(t *testing.T, command *exec.Cmd) (stop func()) {
	t.Helper()
	var log strings.Builder
	command.Stdout, command.Stderr, command.WaitDelay = &log, &log, time.Second
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // a JVM exits with the signal's code
		close(exited)
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill()
		if <-exited; t.Failed() {
			t.Logf("the log of %s:\n%s", command.Args[0], log.String()[max(log.Len()-8<<10, 0):])
		}
	})
	return func() {
		t.Helper()
		_ = command.Process.Signal(syscall.SIGTERM)
		select {
		case <-exited:
		case <-time.After(time.Minute):
			t.Fatalf("%s did not stop", command.Args[0])
		}
	}
}

// serveConnect returns what stops the connector over REST, which commits, and then kills the JVM.
// On SIGTERM, Jetty's shutdown hook races Connect's, and now and then the JVM does not end.
func serveConnect(t *testing.T, command *exec.Cmd, rest, connector string) (stop func()) {
	t.Helper()
	awaitExit := serve(t, command)
	return func() {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, rest+"/connectors/"+connector+"/stop", nil)
		if err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "Connect to stop "+connector, func() bool {
			answer, err := http.DefaultClient.Do(request)
			return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusNoContent
		})
		_ = command.Process.Kill()
		awaitExit()
	}
}

// linesOf returns the whole lines of the files that match, but for hidden files.
func linesOf(t *testing.T, pattern string) (lines []string) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if strings.HasPrefix(filepath.Base(path), ".") {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			lines = append(lines, linesOf(t, filepath.Join(path, "*"))...)
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		parts := strings.Split(string(text), "\n")
		lines = append(lines, parts[:len(parts)-1]...)
	}
	return lines
}
