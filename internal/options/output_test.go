package options

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const withSecrets = `{"url":"https://me:hush%40url@host/a@b","password":12345,"headers":{"X.Key":"hush-header"},"port":81}`

func TestMask(t *testing.T) {
	tree := treeOf(t, withSecrets)
	tree["pasword"], tree["tls"] = "hush", "hush"
	want := treeOf(t, `{"url":"https://me:********@host/a@b","password":"********","headers":{"X.Key":"********"},"port":81,"pasword":"********","tls":"********"}`)
	if diff := cmp.Diff(want, Mask(tree, describe[testSettings](t))); diff != "" {
		t.Error(diff)
	}
	if tree["pasword"] != "hush" {
		t.Error("Mask changed its input")
	}
}

func TestSecrets(t *testing.T) {
	want := []string{"hush-header", "hush%40url", "hush@url", "12345"}
	if diff := cmp.Diff(want, Secrets(treeOf(t, withSecrets), describe[testSettings](t))); diff != "" {
		t.Error(diff)
	}
}

func TestTreeMasksSecrets(t *testing.T) {
	got := fmt.Sprint(Tree(mustDecode(t, treeOf(t, withSecrets))))
	if strings.Contains(got, "hush") || strings.Contains(got, "12345") || !strings.Contains(got, "port:81") {
		t.Error(got)
	}
}

func TestProblemsDoNotQuoteSecrets(t *testing.T) {
	opts := []Option{{Name: "auth", Kind: Object, Secret: true, Fields: []Option{{Name: "pin", Kind: Int}}}}
	if _, problems := Coerce(treeOf(t, `{"auth":{"pin":"hush"}}`), opts); len(problems) != 1 || strings.Contains(problems[0].Message, "hush") {
		t.Error(problems)
	}
}

func TestJSONSchema(t *testing.T) {
	encoded, err := json.Marshal(JSONSchema(describe[testSettings](t)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	if err := compiler.AddResource("mem:schema", treeOf(t, string(encoded))); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("mem:schema")
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		withSecrets: true,
		`{"url":"u","port":"${PORT}","size":"4MB","statuses":404,"tls":null,"retry":{"wait":"1d2h"}}`: true,
		`{}`:                              false,
		`{"url":"u","prot":1}`:            false,
		`{"url":"u","format":"xml"}`:      false,
		`{"url":"u","retry":{"wait":30}}`: false,
		`{"url":"u","statuses":[600]}`:    false,
		`{"url":"u","columns":[{}]}`:      false,
	} {
		if err := schema.Validate(treeOf(t, text)); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
}
