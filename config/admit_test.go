package config

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// admitHere returns the config to run, or nil if it is refused whole.
func admitHere(t *testing.T, inForce *Config) *Config {
	t.Helper()
	cfg, err := loadHere(t, nil)
	problems, _ := errors.AsType[Errors](err)
	if cfg == nil || len(problems) > len(cfg.faults()) {
		return nil
	}
	admitted, _ := cfg.admit(inForce, nil)
	return admitted
}

// outcome lists the connectors: "a" runs as its file says, "a=" as it was, and "a!" does not start.
func outcome(cfg *Config) string {
	if cfg == nil {
		return "refused"
	}
	var words []string
	for i, c := range cfg.Connectors {
		switch e := cfg.entry(i); {
		case e.kept:
			words = append(words, c.Name+"=")
		case !e.runs():
			words = append(words, c.Name+"!")
		default:
			words = append(words, c.Name)
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestWhatStarts(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"a fault beside a sound one":   {files{"d/1.yaml": list(item("a"), item("b", "x: 1")), "d/2.yaml": "{"}, "a b!"},
		"a fault of the whole file":    {files{"d/1.yaml": list(item("a"), item("b")) + "x: 1", "d/2.yaml": item("c")}, "a! b! c"},
		"more faults than are listed":  {files{"d/1.yaml": list(item("a", "transforms: ["+strings.Repeat("x, ", maxErrors)+"]"), item("b", "x: 1"))}, "a! b!"},
		"nothing that has a name":      {files{"d/1.yaml": "{"}, "refused"},
		"one name twice":               {files{"d/1.yaml": item("a"), "d/2.yaml": item("a"), "d/3.yaml": item("b")}, "a! b"},
		"a copy of a file":             {files{"d/a.yaml": item("a"), "d/0.yaml": item("a")}, "a"},
		"a copy of a faulty file":      {files{"d/a.yaml": item("a", "x: 1"), "d/0.yaml": item("a")}, "a!"},
		"one group twice":              {files{"d/1.yaml": item("a", "group: g"), "d/2.yaml": item("b", "group: g")}, "a! b!"},
		"another's default group":      {files{"d/1.yaml": item("a", "group: holdfast-b"), "d/2.yaml": item("b")}, "a! b"},
		"the main file's name":         {files{"h.yaml": including + list(item("a")), "d/a.yaml": item("a")}, "a"},
		"all the memory":               {files{"d/1.yaml": item("a", "memory_limit: 256MiB"), "d/2.yaml": item("b")}, "a! b"},
		"the larger of two is refused": {files{"d/1.yaml": item("a", "memory_limit: 200MiB"), "d/2.yaml": item("b", "memory_limit: 100MiB")}, "a! b"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, c.files)
			if got := outcome(admitHere(t, nil)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatAReloadChanges(t *testing.T) {
	a, b, c, m := item("a", "group: ga", "memory_limit: 100MiB"), item("b"), item("c"), list(item("m"))
	for name, change := range map[string]struct {
		files files
		want  string
	}{
		"a file is deleted":            {files{"d/1.yaml": gone}, "b c m"},
		"a list is emptied":            {files{"d/2.yaml": "connectors: []"}, "a m"},
		"a file is empty":              {files{"d/2.yaml": ""}, "a b= c= m"},
		"a file is half written":       {files{"d/2.yaml": "connectors:\n- name: b\n  top"}, "a b= c= m"},
		"a file ends in its first":     {files{"d/2.yaml": "connectors:\n- name: b\n"}, "a b= c= m"},
		"a link leads nowhere":         {files{"d/1.yaml": "-> nothing"}, "a= b c m"},
		"the folder is gone":           {files{"d": gone}, "a= b= c= m"},
		"the folder is empty":          {files{"d/1.yaml": gone, "d/2.yaml": gone}, "a= b= c= m"},
		"the pattern is mistyped":      {files{"h.yaml": "include: [d/*.yml]\n" + m}, "a= b= c= m"},
		"include is removed":           {files{"h.yaml": m}, "m"},
		"one of two has a fault":       {files{"d/2.yaml": list(b, item("c", "x: 1"))}, "a b c= m"},
		"a name is missing":            {files{"d/2.yaml": list(b, "{title: c, topics: [t], sink: {plugin: http}}")}, "a b c= m"},
		"a file is renamed":            {files{"d/1.yaml": gone, "d/9.yaml": a}, "a b c m"},
		"renamed, with a fault":        {files{"d/1.yaml": gone, "d/9.yaml": item("a", "x: 1")}, "a= b c m"},
		"out of the main file, faulty": {files{"h.yaml": including, "d/m.yaml": item("m", "x: 1")}, "a b c m="},
		"into the main file":           {files{"h.yaml": including + list(a), "d/1.yaml": gone}, "a b c"},
		"a new name in the same group": {files{"d/1.yaml": item("z", "group: ga")}, "b c m z"},
		"a new name that is taken":     {files{"d/1.yaml": item("b")}, "a= b c m"},
		"another takes its name":       {files{"d/a.yaml": item("a")}, "a b c m"},
		"taken while it is broken":     {files{"d/a.yaml": item("a"), "d/1.yaml": "{"}, "a= b c m"},
		"another takes its group":      {files{"d/0.yaml": item("z", "group: ga")}, "a b c m z!"},
		"it gives up its group":        {files{"d/0.yaml": item("z", "group: ga"), "d/1.yaml": item("a")}, "a b c m z"},
		"it fails to give that up":     {files{"d/0.yaml": item("z", "group: ga"), "d/1.yaml": item("a", "x: 1")}, "a= b c m z!"},
		"the main file takes its name": {files{"h.yaml": including + list(a)}, "refused"},
		"a newcomer wants too much":    {files{"d/0.yaml": item("z", "memory_limit: 154MiB")}, "a b c m z!"},
		"a newcomer wants the rest":    {files{"d/0.yaml": item("z", "memory_limit: 153MiB")}, "a b c m z"},
		"it wants too much":            {files{"d/1.yaml": item("a", "group: ga", "memory_limit: 1GiB")}, "a= b c m"},
		"the worker's limit falls":     {files{"h.yaml": including + m + "memory_limit: 64MiB"}, "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, files{"h.yaml": including + m, "d/1.yaml": a, "d/2.yaml": list(b, c)})
			before := admitHere(t, nil)
			change.files.write(t)
			after := admitHere(t, before)
			if got := outcome(after); got != change.want {
				t.Fatalf("got %q, want %q", got, change.want)
			}
			if after == nil {
				return
			}
			if strings.ContainsAny(change.want, "=!") && len(after.faults()) == 0 {
				t.Error("nothing says why")
			}
			if again := outcome(admitHere(t, after)); again != change.want {
				t.Errorf("a second reload gives %q", again)
			}
		})
	}
}

// Whatever teams write, the worker takes the reload, and what runs has its own name, group and memory.
func TestNoIncludedFileDisturbsAnother(t *testing.T) {
	inFolder(t, files{"h.yaml": including + list(item("m")), "d/z.yaml": item("z", "group: g0", "memory_limit: 50MiB")})
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	one := func() string {
		return item(pick("a", "b", "c", "m", "z"), pick("paused: false", "group: g0", "group: g1", "group: holdfast-m"),
			pick("start_from: latest", "start_from: latest", "memory_limit: 90MiB", "memory_limit: 204MiB", "x: 1"))
	}
	cfg := admitHere(t, nil)
	for step := range 80 {
		files{pick("d/1.yaml", "d/2.yaml", "d/a.yaml"): pick(gone, "{", one(), one(), one(), list(one(), one()))}.write(t)
		if cfg = admitHere(t, cfg); cfg == nil {
			t.Fatalf("step %d was refused whole", step)
		}
		taken, memory := map[string]bool{}, 0
		for i, c := range cfg.Connectors {
			e := cfg.entry(i)
			if taken[c.Name] || e.runs() && taken[c.Group] || c.Name == "z" && (!e.sound() || e.file.name != "d/z.yaml") {
				t.Fatalf("step %d: %s, with %v", step, outcome(cfg), cfg.faults())
			}
			if taken[c.Name] = true; e.runs() {
				taken[c.Group], memory = true, memory+int(max(cfg.MemoryOf(c), leastShare))
			}
		}
		if memory > int(cfg.MemoryLimit) || !taken["z"] || !taken["m"] {
			t.Fatalf("step %d: %s have %d bytes", step, outcome(cfg), memory)
		}
	}
}
