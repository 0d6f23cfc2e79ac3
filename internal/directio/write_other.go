//go:build !linux

package directio

import "os"

func writeAligned(*os.File, []byte) (written int, err error) { return 0, nil }
