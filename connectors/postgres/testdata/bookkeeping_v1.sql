CREATE TABLE IF NOT EXISTS holdfast_batches (
  stream text NOT NULL,
  batch_id text NOT NULL,
  format integer NOT NULL,
  last_offset bigint NOT NULL,
  floor_offset bigint NOT NULL,
  deliveries bigint NOT NULL DEFAULT 1,
  rejects jsonb NOT NULL DEFAULT '[]',
  written_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (stream, batch_id)
);
INSERT INTO holdfast_batches (stream, batch_id, format, last_offset, floor_offset, rejects)
VALUES ('s', '00000000000000000000000000000013', 1, 19, 10, '[{"index":1,"reason":"as it was said then"}]');
