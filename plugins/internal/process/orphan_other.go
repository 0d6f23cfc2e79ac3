//go:build !linux

package process

import "syscall"

const kernelKillsOrphans = false

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
