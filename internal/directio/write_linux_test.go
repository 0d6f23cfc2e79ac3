package directio

import "testing"

func TestWholeBlocksGoDirectly(t *testing.T) {
	if !bypassCache(newFile(t)) {
		t.Skip("this file system has no direct I/O")
	}
	if written, err := writeAligned(newFile(t), make([]byte, minDirect+100)); written != minDirect || err != nil {
		t.Fatalf("%d bytes went directly (%v), want %d", written, err, minDirect)
	}
}

func TestARefusedDirectWriteGoesThroughTheCache(t *testing.T) {
	file := newFile(t)
	if _, err := file.WriteString("x"); err != nil { // no disk writes directly from here
		t.Fatal(err)
	}
	if err := Write(file, make([]byte, minDirect)); err != nil {
		t.Fatal(err)
	}
	if info, err := file.Stat(); err != nil || info.Size() != minDirect+1 {
		t.Fatalf("the file is %+v (%v)", info, err)
	}
}
