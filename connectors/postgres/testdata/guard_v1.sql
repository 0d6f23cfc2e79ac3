-- Format 1 of the guard's tables, as a mirror left them.
CREATE TABLE IF NOT EXISTS holdfast_tables (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  relation regclass UNIQUE,
  name text NOT NULL,
  format integer NOT NULL,
  state jsonb NOT NULL
);
CREATE TABLE IF NOT EXISTS holdfast_rows (
  relation regclass,
  key text COLLATE "C",
  revision bigint NOT NULL,
  version bigint[] NOT NULL,
  notes jsonb,
  deleted_at timestamptz,
  PRIMARY KEY (relation, key)
);
CREATE INDEX IF NOT EXISTS holdfast_rows_deleted ON holdfast_rows (relation, deleted_at) WHERE deleted_at IS NOT NULL;
CREATE TABLE IF NOT EXISTS holdfast_moves (
  relation regclass,
  change text,
  cells jsonb NOT NULL,
  written_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (relation, change)
);

CREATE TABLE t (id int PRIMARY KEY, note text, big text);
INSERT INTO t VALUES (1, 'c', 'one');

INSERT INTO holdfast_tables (relation, name, format, state) VALUES ('t', '"t"', 1,
  E'{"feeds": [{"topic": "shop.public.t", "connector": "copy"}], "since": [1650, 1700, 0, 1700000, 0, 1700000000000007, 40688017, 0, 7, 6], "fields": [{"name": "id", "type": "int4", "column": 1}, {"name": "note", "type": "text", "column": 2}, {"name": "big", "type": "text", "column": 3}], "former": [{"name": "gone", "until": [1650, 1700, 0, 1700000, 0, 1700000000000007, 40688017, 0, 7, 6]}], "sources": ["\\"shop\\".\\"public\\".\\"t\\""], "truncated": [1150, 1200, 0, 1200000, 0, 1700000000000002, 40688017, 0, 7, 1]}');
INSERT INTO holdfast_rows VALUES ('t', '{"1"}', 1, '{1650,1700,0,1700000,0,1700000000000007,40688017,0,7,6}', '{"kept": {"big": [1250, 1300, 0, 1300000, 0, 1700000000000003, 40688017, 0, 7, 2]}}', NULL);
INSERT INTO holdfast_rows VALUES ('t', '{"2"}', 1, '{1750,1800,0,1800000,0,1700000000000008,40688017,0,7,7}', NULL, now());
INSERT INTO holdfast_rows VALUES ('t', '{"3"}', 2, '{1850,1900,0,1900000,0,1700000000000009,40688017,0,7,8}', '{"moved_at": [1450, 1500, 0, 1500000, 0, 1700000000000005, 40688017, 0, 7, 4]}', now());
INSERT INTO holdfast_moves VALUES ('t', '1900.0@1900000', '{"id": "3", "big": "three", "note": "a"}');
