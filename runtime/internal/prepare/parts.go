package prepare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

// checkParts checks the names and settings of a connector's formats and strategy. The
// config package cannot, as it reads the file before a program's own parts are known.
func checkParts(c config.Connector, own parts.Set) []options.Problem {
	exactlyOnce := c.Delivery.Guarantee == "exactly_once"
	formats, _ := options.Find(options.MustDescribe[config.Format](), "format")
	strategies, _ := options.Find(options.MustDescribe[config.Aggregation](), "strategy")
	return slices.Concat(
		checkPart(choice{"key", formats, c.Key.Format, c.Key.Config}, own.Formats, exactlyOnce),
		checkPart(choice{"value", formats, c.Value.Format, c.Value.Config}, own.Formats, exactlyOnce),
		checkPart(choice{"aggregation", strategies, c.Aggregation.Strategy, c.Aggregation.Config}, own.Strategies, exactlyOnce),
	)
}

// choice is a setting that names a part, with the config beside it.
type choice struct {
	section  string
	setting  options.Option
	name     string
	settings any
}

func checkPart[T any](c choice, own parts.Named[T], exactlyOnce bool) (problems []options.Problem) {
	report := func(message string, path ...string) {
		problems = append(problems, options.Problem{Path: append([]string{c.section}, path...), Message: message})
	}
	switch part := own.Find(c.name); {
	case part != nil:
		_, found := part.New(c.settings)
		for _, problem := range found {
			report(problem.Message, append([]string{"config"}, problem.Path...)...)
		}
		if err := part.ExactlyOnce(); exactlyOnce && err != nil {
			report(err.Error(), c.setting.Name)
		}
	case c.name == "":
	case !slices.Contains(c.setting.Enum, c.name):
		known := slices.Concat(c.setting.Enum, slices.DeleteFunc(own.Names(), func(name string) bool { return slices.Contains(c.setting.Enum, name) }))
		report(fmt.Sprintf("must be one of %s (got %.80q)%s", strings.Join(known, ", "), c.name, options.DidYouMean(c.name, known)), c.setting.Name)
	case c.settings != nil:
		report(fmt.Sprintf("the %s %s has no settings; remove this", c.setting.Name, c.name), "config")
	}
	return problems
}
