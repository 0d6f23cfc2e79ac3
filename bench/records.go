package main

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

const (
	keyCount = 100_000

	orderSchemaID = 1
	orderSchema   = `{"type":"record","name":"Order","fields":[
		{"name":"id","type":"long"},{"name":"customer","type":"string"},{"name":"trace","type":"string"},
		{"name":"placed","type":"string"},{"name":"status","type":"string"},{"name":"country","type":"string"},
		{"name":"cents","type":"long"},{"name":"paid","type":"boolean"},{"name":"note","type":"string"}]}`
)

var (
	orderCodec = avro.MustParse(orderSchema)
	statuses   = strings.Fields("created confirmed packed shipped delivered returned")
	countries  = strings.Fields("US GB DE FR JP BR IN CA AU MX ES IT")
	// words is a made-up vocabulary, so that notes compress about as prose does.
	words = func() []string {
		random, all := rand.New(rand.NewPCG(1, 1)), make([]string, 2048)
		for i := range all {
			for range 1 + random.IntN(4) {
				all[i] += string("tnshrdlcmwfgpb"[random.IntN(14)]) + string("aeiou"[random.IntN(5)])
			}
		}
		return all
	}()
	// harmonic[k] is the weight of keys 0 to k under Zipf's law with exponent 1,
	// which rand.Zipf does not take.
	harmonic = sync.OnceValue(func() []float64 {
		sums, sum := make([]float64, keyCount), 0.0
		for k := range sums {
			sum += 1 / float64(k+1)
			sums[k] = sum
		}
		return sums
	})
)

func newRegistry() *srfake.Registry {
	registry := srfake.New()
	registry.SeedSchema("orders-value", 1, orderSchemaID, sr.Schema{Schema: orderSchema})
	return registry
}

// order is a record's content. Its key is its customer.
type order struct {
	ID       int64  `avro:"id"`
	Customer string `avro:"customer"`
	Trace    string `avro:"trace"`
	Placed   string `avro:"placed"`
	Status   string `avro:"status"`
	Country  string `avro:"country"`
	Cents    int64  `avro:"cents"`
	Paid     bool   `avro:"paid"`
	Note     string `avro:"note"`
}

func seeded(id int) rand.PCG { return *rand.NewPCG(uint64(id), uint64(id)*0x9e3779b97f4a7c15) }

func placedAt(id int64) time.Time { return time.UnixMilli(1_700_000_000_000 + 7*id).UTC() }

// order returns the same record whenever it is given the same id.
func (d dataset) order(id int) order {
	random := seeded(id)
	pick := func(n int) int { return int(random.Uint64() % uint64(n)) }
	key := pick(keyCount)
	if d.keys == zipf {
		key = sort.SearchFloat64s(harmonic(), float64(pick(1<<40))/(1<<40)*harmonic()[keyCount-1])
	}
	noteSize := 12 + pick(32)
	if d.shape == largeJSON {
		noteSize += 9800
	}
	var note strings.Builder
	note.Grow(noteSize + 10)
	for note.Len() < noteSize {
		note.WriteString(words[pick(1+pick(len(words)))])
		note.WriteByte(' ')
	}
	return order{
		ID: int64(id), Customer: "c" + strconv.Itoa(key), Trace: strconv.FormatUint(random.Uint64()|1<<63, 16),
		Placed: placedAt(int64(id)).Format(time.RFC3339Nano), Status: statuses[pick(len(statuses))], Country: countries[pick(len(countries))],
		Cents: int64(pick(100_000)), Paid: pick(4) > 0, Note: note.String()[:noteSize],
	}
}

func appendText(to []byte, name, value string) []byte {
	return append(append(append(append(append(to, `,"`...), name...), `":"`...), value...), '"')
}

// appendJSON writes the order as it is produced, or as the transforms leave it.
func (o order) appendJSON(to []byte, transformed bool) []byte {
	to = strconv.AppendInt(append(to, `{"id":`...), o.ID, 10)
	if transformed {
		to = appendText(appendText(to, "customer_id", o.Customer), "origin", "bench")
	} else {
		to = appendText(appendText(to, "customer", o.Customer), "trace", o.Trace)
	}
	to = appendText(appendText(appendText(to, "placed", o.Placed), "status", o.Status), "country", o.Country)
	to = strconv.AppendInt(append(to, `,"cents":`...), o.Cents, 10)
	to = strconv.AppendBool(append(to, `,"paid":`...), o.Paid)
	return append(appendText(to, "note", o.Note), '}')
}

// parseOrder reads the id and the key's number from the start of an order.
func parseOrder(line []byte) (id, key int, ok bool) {
	idText, rest, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(`{"id":`)), []byte(`,"customer":"c`))
	keyText, _, _ := bytes.Cut(rest, []byte(`"`))
	id, idErr := strconv.Atoi(string(idText))
	key, keyErr := strconv.Atoi(string(keyText))
	return id, key, idErr == nil && keyErr == nil && key >= 0 && key < keyCount
}

// record returns a record's key, and appends its value.
func (d dataset) record(to []byte, id int) (key string, value []byte) {
	switch d.shape {
	case noise:
		for random := seeded(id); len(to) < noiseSize; {
			to = binary.LittleEndian.AppendUint64(to, random.Uint64())
		}
		for i, c := range to {
			if c == '\n' || c == '\r' {
				to[i] = ' '
			}
		}
		return "", to
	case changeEvents:
		return d.changeRecord(to, id)
	case linesJSON:
		line := d.orderLine(id)
		return line.key(), line.appendJSON(to)
	case padding:
		to = strconv.AppendInt(to, int64(id), 10)
		return "", append(to, bytes.Repeat([]byte{'.'}, paddingSize-len(to))...)
	}
	o := d.order(id)
	if d.shape != avroOrders {
		return o.Customer, o.appendJSON(to, false)
	}
	value, err := orderCodec.AppendEncode(binary.BigEndian.AppendUint32(append(to, 0), orderSchemaID), &o)
	if err != nil {
		panic(err) // the struct and the schema above differ
	}
	return o.Customer, value
}
