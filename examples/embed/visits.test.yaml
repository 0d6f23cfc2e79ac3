# go run ./examples/embed test -c examples/embed/visits.yaml
cases:
  - name: a visit's pages are counted under a pseudonym
    input:
      - value_text: ada@example.com,/pricing
      - value_text: ada@example.com,/pricing,twice
        expect: dead_letter
      - value_text: ada@example.com,/pricing
      - value_text: ada@example.com,/logout
    output:
      - value: {user: a748c6f509a735c675ce9592d7a2af02, counts: {/pricing: 2, /logout: 1}, partial: false}
