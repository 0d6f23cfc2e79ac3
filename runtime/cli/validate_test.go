package cli

import (
	"strings"
	"testing"
)

func TestAMistakeInAnExpressionQuotesNoSecret(t *testing.T) {
	for _, secret := range []string{"hush", "hush-hush", "12hush", "a hush", "hush'hush", `"hush`} {
		inFolderWith(t, map[string]string{"token": secret, "holdfast.yaml": `
connectors:
  - name: c
    topics: [t]
    transforms: [{keep_if: 'key == ${file:token}'}, {set: {headers.a: '${file:token}'}, when: 'key == ${file:token}'}]
    sink: {plugin: absent}
    aggregation:
      group_by: {expr: '${file:token}'}
      close_when: 'key == ${file:token}'
      dedupe: {by: '${file:token}'}
      merge: {value: '${file:token}', headers: {a: '${file:token}'}}`})
		if code, output := outputOf(t, "validate"); code != exitUsage || strings.Contains(output, "hush") || strings.Count(output, "of the expression)") < 7 {
			t.Errorf("with %s, exit code %d:\n%s", secret, code, output)
		}
	}
}
