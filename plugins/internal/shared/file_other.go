//go:build !linux

package shared

import (
	"errors"
	"os"
)

func anonymousFile() (*os.File, error) { return nil, errors.ErrUnsupported }

func freePages(*os.File, int, int) {}
