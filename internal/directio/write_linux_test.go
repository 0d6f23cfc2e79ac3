package directio

import "testing"

func TestWholeBlocksGoDirectly(t *testing.T) {
	if !bypassCache(newFile(t)) {
		t.Skip("this file system has no direct I/O")
	}
	if written, err := writeAligned(newFile(t), make([]byte, leastDirect+100)); written != leastDirect || err != nil {
		t.Fatalf("%d bytes went directly (%v), want %d", written, err, leastDirect)
	}
}

func TestARefusedDirectWriteGoesThroughTheCache(t *testing.T) {
	file := newFile(t)
	if _, err := file.WriteString("x"); err != nil { // no disk writes directly from here
		t.Fatal(err)
	}
	if err := Write(file, make([]byte, leastDirect)); err != nil {
		t.Fatal(err)
	}
	if info, err := file.Stat(); err != nil || info.Size() != leastDirect+1 {
		t.Fatalf("the file is %+v (%v)", info, err)
	}
}
