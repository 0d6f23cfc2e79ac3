package cli

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/runtime/internal/preview"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// shownDifferences is how many of a case's differences are shown without --full.
const shownDifferences = 20

// caseReport is what came of one case.
type caseReport struct {
	File        string               `json:"file"`
	Line        int                  `json:"line"`
	Name        string               `json:"name"`
	Passed      bool                 `json:"passed"`
	Differences []preview.Difference `json:"differences"`
}

func testCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "test [CONNECTOR]",
		Short: "Run a connector on cases of input and expected output",
		Long: `Run a connector on cases of input and expected output, from a YAML file. It needs
no broker, registry, plugin or secret, so it suits CI.

The exit code is 1 if a case fails, and 2 if a file has a mistake.`,
	}
	path, asJSON := configFlag(command), jsonFlag(command)
	takeConnectorName(command, path)
	files := command.Flags().StringArray("cases", nil, "a `file` of cases; may be given several times (default CONNECTOR.test.yaml, beside the connector's file)")
	strict := command.Flags().Bool("strict", false, "also fail on a warning, as of a step that matched nothing")
	full := command.Flags().Bool("full", false, "show every difference, and do not shorten long ones")
	command.RunE = func(command *cobra.Command, args []string) error {
		tried, err := loadTried(*path, args, setup.Parts)
		if err != nil {
			return err
		}
		if len(*files) == 0 {
			*files = []string{filepath.Join(filepath.Dir(origin.HomeOf(tried.cfg, tried.index).File), tried.Connector.Name+".test.yaml")}
		}
		trial, err := tried.NewTrial(preview.Sides{})
		if err != nil {
			return err
		}
		reports, err := runCases(command.Context(), &tried.Subject, trial, *files)
		if err != nil {
			return err
		}
		warnings := locateInConnector(tried.cfg, tried.index, trial.Warnings())
		passed := !slices.ContainsFunc(reports, func(r caseReport) bool { return !r.Passed }) && (!*strict || len(warnings) == 0)
		if *asJSON {
			err = printTerminalJSON(command.OutOrStdout(), object{"connector": tried.Connector.Name, "passed": passed, "cases": reports, "warnings": listProblems(warnings)})
		} else {
			printCases(command.OutOrStdout(), tried.Connector.Name, reports, *full)
			printWarnings(command, warnings)
		}
		if err == nil && !passed {
			return exitError{code: exitFailed}
		}
		return err
	}
	return command
}

func runCases(ctx context.Context, subject *preview.Subject, trial *preview.Trial, files []string) (reports []caseReport, err error) {
	for _, file := range files {
		cases, err := subject.ReadCases(file)
		if err != nil {
			return nil, inputFileError(err, "; write the cases there, or name their file with --cases")
		}
		for _, c := range cases {
			result, err := trial.Run(ctx, c.Inputs)
			if err != nil {
				return nil, terminalError(err)
			}
			differences := append([]preview.Difference{}, c.Check(result)...)
			reports = append(reports, caseReport{File: file, Line: c.Line, Name: c.Name, Passed: len(differences) == 0, Differences: differences})
		}
	}
	return reports, nil
}

func printCases(out io.Writer, connector string, reports []caseReport, full bool) {
	failed := 0
	for _, r := range reports {
		if r.Passed {
			printTerminalLine(out, "ok    %s", r.Name)
			continue
		}
		failed++
		printTerminalLine(out, "FAIL  %s", r.Name)
		for i, d := range r.Differences {
			if i == shownDifferences && !full {
				printTerminalLine(out, "  and %d more; see --full", len(r.Differences)-i)
				break
			}
			printTerminalLine(out, "  %s:%d: %s", r.File, d.Line, shorten(d.What, full))
			printTerminalLine(out, "    want %s", shorten(d.Want, full))
			printTerminalLine(out, "    got  %s", shorten(d.Got, full))
		}
	}
	printTerminalLine(out, "%s: %d passed, %d failed", connector, len(reports)-failed, failed)
}
