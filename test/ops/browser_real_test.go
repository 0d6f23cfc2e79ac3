//go:build real

package ops

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var pictures = flag.String("pictures", "", "save pictures of the status page in this `folder`")

// browser is one tab of a headless Chromium, driven by the DevTools protocol
// over a pipe: JSON messages that each end in a zero byte.
type browser struct {
	t        *testing.T
	to, from *os.File
	answers  *bufio.Reader
	session  string
	calls    int
	// complaints are the page's exceptions and breaches of its CSP.
	complaints []string
	// loaded is the id of the last navigation whose page has loaded.
	loaded string
}

func newBrowser(t *testing.T, chromium string) *browser {
	// Not t.TempDir, whose removal fails the test if a dying helper process still writes there.
	profile, err := os.MkdirTemp("", "holdfast-chromium")
	if err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars",
		"--remote-debugging-pipe", "--user-data-dir=" + profile, "about:blank",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	pipe := func() (r, w *os.File) {
		if r, w, err = os.Pipe(); err != nil {
			t.Fatal(err)
		}
		return r, w
	}
	input, to := pipe()
	from, output := pipe()
	process := exec.Command(chromium, args...)
	process.ExtraFiles, process.SysProcAttr = []*os.File{input, output}, &syscall.SysProcAttr{Setpgid: true}
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = input.Close(), output.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL)
		_, _, _, _ = process.Wait(), to.Close(), from.Close(), os.RemoveAll(profile)
	})

	b := &browser{t: t, to: to, from: from, answers: bufio.NewReader(from)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Runtime.enable", object{}, nil)
	b.call("Log.enable", object{}, nil)
	b.call("Page.enable", object{}, nil)
	b.call("Page.setLifecycleEventsEnabled", object{"enabled": true}, nil)
	b.resize(desktop)
	return b
}

// step runs a subtest, which fails if the browser complains. One browser serves
// all steps, since it is slow to start.
func (b *browser) step(t *testing.T, name string, test func(*testing.T, *browser)) {
	t.Run(name, func(t *testing.T) {
		b.t, b.complaints = t, nil
		b.resize(desktop)
		defer func() {
			if t.Failed() {
				t.Logf("the page says:\n%.4000s", b.eval("document.body.innerText"))
			}
		}()
		test(t, b)
		b.open("about:blank")
		if len(b.complaints) > 0 {
			t.Errorf("the browser complains: %s", b.complaints)
		}
	})
}

type object = map[string]any

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.calls++
	message := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	sent, _ := json.Marshal(message)
	if _, err := b.to.Write(append(sent, 0)); err != nil {
		b.t.Fatalf("%s: %v", method, err)
	}
	_ = b.from.SetReadDeadline(time.Now().Add(2 * time.Minute))
	for {
		line, err := b.answers.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("%s: %v", method, err)
		}
		var answer struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct{ Name, LoaderID string }
		}
		if err := json.Unmarshal(line[:len(line)-1], &answer); err != nil || answer.Error != nil {
			b.t.Fatalf("%s: %s", method, line)
		}
		if answer.Method == "Runtime.exceptionThrown" || answer.Method == "Log.entryAdded" && strings.Contains(string(line), `"source":"security"`) {
			b.complaints = append(b.complaints, string(line))
		}
		if answer.Method == "Page.lifecycleEvent" && answer.Params.Name == "load" {
			b.loaded = answer.Params.LoaderID
		}
		if answer.ID == b.calls {
			if err := json.Unmarshal(answer.Result, &result); err != nil {
				b.t.Fatalf("%s: %v", method, err)
			}
			return
		}
	}
}

type screen struct{ width, height int }

var desktop, phone = screen{1280, 800}, screen{390, 844}

// resize does not emulate a mobile device, which would zoom out to hide an overflow.
func (b *browser) resize(to screen) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": to.width, "height": to.height, "deviceScaleFactor": 1.5, "mobile": false}, nil)
}

// open asks the page nothing until it has loaded, as the old page might answer, or fail the call as it goes.
func (b *browser) open(url string) {
	b.t.Helper()
	var navigation struct{ LoaderID, ErrorText string }
	if b.call("Page.navigate", object{"url": url}, &navigation); navigation.ErrorText != "" {
		b.t.Fatalf("opening %s: %s", url, navigation.ErrorText)
	}
	testenv.Eventually(b.t, url+" to load", func() bool {
		b.call("Browser.getVersion", object{}, nil) // any call reads the events
		return b.loaded == navigation.LoaderID
	})
}

// eval returns an expression's value, or nil if it throws.
func (b *browser) eval(expression string) any {
	b.t.Helper()
	var evaluated struct{ Result struct{ Value any } }
	b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true, "awaitPromise": true}, &evaluated)
	return evaluated.Result.Value
}

func (b *browser) await(condition string) {
	b.t.Helper()
	testenv.Eventually(b.t, condition, func() bool { return b.eval(condition) == true })
}

func (b *browser) want(expression string, want any) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s\nis %v, want %v", expression, got, want)
	}
}

func (b *browser) awaitText(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// awaitMatch waits until an element's visible text matches a regular expression.
func (b *browser) awaitMatch(element, pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf("RegExp(%q).test(%s.innerText)", pattern, element))
}

// enter types into the element that has the focus, and presses Enter.
func (b *browser) enter(text string) {
	b.t.Helper()
	b.call("Input.insertText", object{"text": text}, nil)
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter", "text": "\r"}, nil)
}

// screenshot saves what is on the screen.
func (b *browser) screenshot(path string) {
	b.t.Helper()
	var shot struct{ Data []byte }
	b.call("Page.captureScreenshot", object{"format": "png"}, &shot)
	if err := os.WriteFile(path, shot.Data, 0o644); err != nil {
		b.t.Fatal(err)
	}
}

// picture saves the screen for a person to look at, if -pictures asks for that.
func (b *browser) picture(name string) {
	if *pictures != "" {
		b.screenshot(filepath.Join(*pictures, name+".png"))
	}
}
