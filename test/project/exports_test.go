package project

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// exportedNames lists what another module can import, one declaration a line.
func exportedNames(t *testing.T) (names []string) {
	for dir, files := range exportedSource(t) {
		for _, file := range files {
			ast.Inspect(file, dropParameterNames)
			for _, declaration := range file.Decls {
				for _, line := range declared(declaration) {
					names = append(names, "go "+dir+" "+line)
				}
			}
		}
	}
	return names
}

// exportedSource parses each importable package, and keeps what it exports.
func exportedSource(t *testing.T) map[string][]*ast.File {
	all := map[string][]*ast.File{}
	for dir, files := range packages(t, "GoFiles") {
		if dir = strings.TrimPrefix(dir, "./"); internal(dir) {
			continue
		}
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(testenv.Root(), dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			if file.Name.Name != "main" {
				ast.FileExports(file)
				all[dir] = append(all[dir], file)
			}
		}
	}
	return all
}

func internal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// dropParameterNames leaves out what no caller can depend on.
func dropParameterNames(node ast.Node) bool {
	if signature, ok := node.(*ast.FuncType); ok {
		for _, fields := range []*ast.FieldList{signature.Params, signature.Results} {
			if fields == nil {
				continue
			}
			var bare []*ast.Field
			for _, field := range fields.List {
				bare = append(bare, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
			}
			fields.List = bare
		}
	}
	return true
}

func declared(declaration ast.Decl) (lines []string) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		name := d.Name.Name + typeParameters(d.Type.TypeParams) + strings.TrimPrefix(types.ExprString(d.Type), "func")
		if d.Recv == nil {
			return []string{"func " + name}
		}
		if receiver := types.ExprString(d.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
			return []string{"func (" + receiver + ") " + name}
		}
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				lines = append(lines, declaredType(spec)...)
			case *ast.ValueSpec:
				for i, name := range spec.Names {
					line := d.Tok.String() + " " + name.Name
					if spec.Type != nil {
						line += " " + types.ExprString(spec.Type)
					}
					if d.Tok == token.CONST && i < len(spec.Values) {
						line += " = " + types.ExprString(spec.Values[i])
					}
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}

// declaredType gives a struct's fields a line each, as it may gain more. An
// interface may not, and is one line.
func declaredType(spec *ast.TypeSpec) []string {
	name := "type " + spec.Name.Name + typeParameters(spec.TypeParams)
	if spec.Assign.IsValid() {
		name += " ="
	}
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return []string{name + " " + types.ExprString(spec.Type)}
	}
	lines := []string{name + " struct"}
	for _, field := range fields(structure.Fields) {
		lines = append(lines, name+" struct, "+field)
	}
	return lines
}

func typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.Join(fields(list), ", ") + "]"
}

func fields(list *ast.FieldList) (all []string) {
	for _, field := range list.List {
		if len(field.Names) == 0 {
			all = append(all, "embedded "+types.ExprString(field.Type))
		}
		for _, name := range field.Names {
			all = append(all, name.Name+" "+types.ExprString(field.Type))
		}
	}
	return all
}
