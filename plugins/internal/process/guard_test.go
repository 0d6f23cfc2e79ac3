package process

import (
	"os/exec"
	"syscall"
	"testing"
)

func TestTheGuardKillsItsGroupWhenItsPipeEnds(t *testing.T) {
	plugin := exec.Command("sleep", "60")
	plugin.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := plugin.Start(); err != nil {
		t.Fatal(err)
	}
	endPipe := guard(plugin.Process.Pid)
	endPipe()
	if err := plugin.Wait(); err == nil || err.Error() != "signal: killed" {
		t.Errorf("the plugin ended with %v", err)
	}
}
