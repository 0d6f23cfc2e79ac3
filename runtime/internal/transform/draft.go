package transform

import (
	"math"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// draft is a value that is being edited, as a list of its top-level members. The steps that patch fields
// change the list, so a run of them reads the value once and writes it once.
type draft struct {
	// text is the value that the list was read from, or was last written to. Its places may be unknown.
	text    []byte
	places  []rawjson.Place
	members []member
	isRead  bool
	edited  bool // text lacks some edits
}

// member is a field that some step names, or a run of fields that none does.
type member struct {
	id int // of its name, or unnamed
	// It is written as key and text. The key is empty while text still starts with the name.
	key     string
	text    []byte // nil once it is removed
	valueAt int    // in text
}

const unnamed = math.MaxInt

// fieldNames numbers the top-level names that a chain's patches use.
type fieldNames struct {
	all    patch  // the place of a field is its name's id
	filter uint64 // has the bit of each name
}

func bitOf(length int, first byte) uint64 { return 1 << ((uint(length)*5 + uint(first)) % 64) }

func (n *fieldNames) add(name string) (id int) {
	n.filter |= bitOf(len(name), name[0])
	return n.all.child(name).at
}

func (n *fieldNames) find(name []byte) (id int) {
	if field := n.all.match(name); field != nil {
		return field.at
	}
	return unnamed
}

// start makes this the draft of a value, which is not read until a step needs it.
func (d *draft) start(value []byte, places []rawjson.Place) {
	d.text, d.places, d.isRead, d.edited = value, places, false, false
}

// read lists the members of an object, unless the draft is already of it.
func (d *draft) read(object []byte, names *fieldNames) {
	if len(d.text) != len(object) || &d.text[0] != &object[0] {
		d.start(object, nil)
	}
	if d.isRead {
		return
	}
	d.members, d.isRead = d.members[:0], true
	if len(d.places) > 0 {
		d.readPlaces(names)
	} else {
		d.readText(names)
	}
}

func (d *draft) readPlaces(names *fieldNames) {
	text, from := d.text, 1 // the unnamed members from there on are not listed yet
	for i, place := range d.places {
		first, last := place.Start()+1, place.Colon()-1
		if names.filter&bitOf(last-first, text[first]) == 0 {
			continue
		}
		if id := names.find(text[first:last]); id != unnamed {
			end := len(text) - 1
			if i+1 < len(d.places) {
				end = d.places[i+1].Start() - 1
			}
			d.addRun(from, place.Start()-1)
			d.add(id, text[place.Start():end], place.Colon()+1-place.Start())
			from = end + 1
		}
	}
	d.addRun(from, len(text)-1)
}

func (d *draft) readText(names *fieldNames) {
	from, m := 1, rawjson.Iterate(d.text)
	for m.Next() {
		name := m.Name()
		if len(name) == 0 || names.filter&bitOf(len(name), name[0]) == 0 {
			continue
		}
		if id := names.find(name); id != unnamed {
			d.addRun(from, m.Start-1)
			d.add(id, d.text[m.Start:m.End], m.End-len(m.Value())-m.Start)
			from = m.End + 1
		}
	}
	d.addRun(from, m.End)
}

func (d *draft) addRun(from, to int) {
	if from < to {
		d.add(unnamed, d.text[from:to], 0)
	}
}

func (d *draft) add(id int, text []byte, valueAt int) {
	// Appending a filled member would build it on the stack, and copying it from there stalls the CPU.
	d.members = append(d.members, member{})
	m := &d.members[len(d.members)-1]
	m.id, m.text, m.valueAt = id, text, valueAt
}

// appendTo appends the object as it now is.
func (d *draft) appendTo(dst []byte) []byte {
	dst = append(dst, '{')
	for i := range d.members {
		m := &d.members[i]
		if m.text == nil {
			continue
		}
		if dst = appendComma(dst); m.key != "" {
			dst = append(dst, m.key...)
		}
		dst = append(dst, m.text...)
	}
	return append(dst, '}')
}

// trim lets go of the last record.
func (d *draft) trim() {
	clear(d.members[:cap(d.members)])
	d.start(nil, nil)
}
