package collector

import "time"

// BeforeBlocking is called just before a system call that may last as long as a process, such as a
// wait for a child.
//
// When Go 1.26 or 1.27 stops the world, as for a collection, it can miss a goroutine that is just
// entering a system call. The whole process then stands still until that call returns or the next
// timer is due. So this sets a timer.
func BeforeBlocking() { time.AfterFunc(time.Second, func() {}) }
