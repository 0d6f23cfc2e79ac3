//go:build !linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"time"
)

var errNotLinux = errors.New("the benchmark needs Linux, for /proc and inotify")

func dieWithParent(*exec.Cmd)                          {}
func (*process) usage() (usage, error)                 { return usage{}, errNotLinux }
func (*process) resetPeak() error                      { return errNotLinux }
func (*process) compilerTime() time.Duration           { return 0 }
func dirtyPages(*os.File) uint64                       { return 0 }
func (*trial) watchRenames(string, func(string)) error { return errNotLinux }
