package project

import (
	"go/ast"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// internalName returns "import/path.Name" if node is a name from an internal package.
func internalName(file *ast.File, node ast.Node) string {
	selector, ok := node.(*ast.SelectorExpr)
	if !ok {
		return ""
	}
	qualifier, _ := selector.X.(*ast.Ident)
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		name := path.Base(imported)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if qualifier != nil && qualifier.Name == name && internal(imported) {
			return strings.TrimPrefix(imported, module) + "." + selector.Sel.Name
		}
	}
	return ""
}

func TestEveryInternalTypeInASignatureHasAPublicAlias(t *testing.T) {
	// A runtime.Option is opaque: only runtime's With functions make one.
	aliased := map[string]bool{"runtime/internal/supervisor.Setup": true}
	usedIn := map[string]string{}
	for dir, files := range exportedSource(t) {
		for _, file := range files {
			var visit func(ast.Node) bool
			visit = func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.FuncDecl:
					if declared(node) != nil {
						ast.Inspect(node.Type, visit)
					}
					return false
				case *ast.ValueSpec:
					if node.Type != nil {
						ast.Inspect(node.Type, visit)
					}
					return false
				case *ast.TypeSpec:
					if node.Assign.IsValid() {
						aliased[internalName(file, node.Type)] = true
					}
				}
				if name := internalName(file, node); name != "" {
					usedIn[name] = dir
				}
				return true
			}
			ast.Inspect(file, visit)
		}
	}
	if len(usedIn) == 0 {
		t.Fatal("no signature was read")
	}
	for name, dir := range usedIn {
		if !aliased[name] {
			t.Errorf("package %s exports a signature with %s, which another module cannot name; add an alias", dir, name)
		}
	}
}

func TestAnotherModuleCanUseThoseSignatures(t *testing.T) {
	t.Parallel()
	workshop := t.TempDir()
	run(t, workshop, nil, testenv.Binary(t, "./cmd/holdfast"), "plugins", "new", "outside")
	dir := filepath.Join(workshop, "holdfast-sink-outside")
	write(t, filepath.Join(dir, "main.go"), read(t, glob(t, "test/project/testdata/outside/main.go")[0]))
	const want = `aggregation: 1 record, group a
plugins: option table, problem table: is required
sink: order of schema Order
dlq: rejected true, dead letter true
delivery: 1 delivered, commit 1
`
	if output := run(t, dir, nil, "go", "run", "."); output != want {
		t.Errorf("it printed\n%swant\n%s", output, want)
	}
}
