//go:build !linux

package main

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("the benchmark needs Linux, for /proc and inotify")

func dieWithParent(*exec.Cmd)                          {}
func (*process) usage() (usage, error)                 { return usage{}, errNotLinux }
func (*trial) watchRenames(string, func(string)) error { return errNotLinux }
