// Command bench measures Holdfast beside Kafka Connect and bare Kafka clients,
// on Linux. Run it from the repository's root:
//
//	make bench
//
// It prints Markdown, and exits with 1 if an arm failed. A missed target is a
// result, not a failure. To put the scenarios that ran into bench/results.md
// and docs/performance.svg, beside the others that are there:
//
//	go run ./bench -publish dist/bench
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	scenarios, bin, out, work string
	publish                   string
	arms                      *regexp.Regexp
	runs                      int
	scale                     float64
	list                      bool
	timeout                   time.Duration
	connect                   connectOptions
}

func parseFlags() options {
	o := options{arms: regexp.MustCompile("")}
	flag.StringVar(&o.scenarios, "scenarios", "", "the scenarios to run, with commas between them (default all)")
	flag.Func("arms", "run only the arms that match this `regexp`", func(text string) (err error) {
		o.arms, err = regexp.Compile(text)
		return err
	})
	flag.BoolVar(&o.list, "list", false, "list the scenarios and their arms")
	flag.IntVar(&o.runs, "runs", 3, "how many times each arm runs")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies every amount of work; the targets are meant for 1")
	flag.StringVar(&o.bin, "bin", "", "a `folder` that holds holdfast and its sinks (default: build them)")
	flag.StringVar(&o.out, "out", "dist/bench", "the `folder` for results.md, results.json and chart.svg")
	flag.StringVar(&o.work, "work", "", "the `folder` under which arms write their files (default the cache, as the temporary one may be in memory)")
	flag.StringVar(&o.publish, "publish", "", "measure nothing, and publish the results in these `folders`, with commas between them; other scenarios keep their published results")
	flag.DurationVar(&o.timeout, "timeout", 10*time.Minute, "how long one run of one arm may take")
	o.connect.register()
	flag.Parse()
	return o
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, parseFlags())
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) error {
	if o.runs < 1 || !(o.scale > 0) || flag.NArg() > 0 {
		return errors.New("-runs and -scale must be above 0, and there are no arguments but flags; see -help")
	}
	b := &bench{options: o}
	if o.publish != "" {
		return publish(".", strings.Split(o.publish, ","), b.allScenarios())
	}
	chosen, err := choose(b.allScenarios(), o)
	if err != nil {
		return err
	}
	if o.list {
		for _, s := range chosen {
			fmt.Println(s.name)
			for _, a := range s.arms {
				fmt.Println("   ", a.name)
			}
		}
		return nil
	}
	defer b.close()
	if err := b.open(ctx); err != nil {
		return err
	}

	all := b.newReport(ctx)
	fmt.Print(all.heading())
	for _, s := range chosen {
		result, err := b.runScenario(ctx, s)
		if err != nil {
			return err
		}
		result.Machine = all.Machine
		fmt.Print(result.markdown())
		all.Scenarios = append(all.Scenarios, result)
		if err := all.save(o.out); err != nil {
			return err
		}
	}
	fmt.Print(all.summary())
	return all.failure()
}

func choose(all []scenario, o options) (chosen []scenario, err error) {
	var known []string
	for _, s := range all {
		known = append(known, s.name)
	}
	names := known
	if o.scenarios != "" {
		names = strings.Split(o.scenarios, ",")
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; choose from %s", name, strings.Join(known, ", "))
		}
		s := all[i]
		s.arms = slices.DeleteFunc(slices.Clone(s.arms), func(a arm) bool { return !o.arms.MatchString(a.name) })
		if len(s.arms) > 0 {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no arm matches %q; -list shows them", o.arms)
	}
	return chosen, nil
}
