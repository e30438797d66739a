CREATE TABLE IF NOT EXISTS signpace_store_v1 (
    name       text COLLATE "C" PRIMARY KEY,
    value      bytea NOT NULL,
    revision   bigint NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX IF NOT EXISTS signpace_store_v1_expires_at ON signpace_store_v1 (expires_at);
INSERT INTO signpace_store_v1 VALUES
    ('live', '\x6b657074', 8070450532247928833, '2200-01-01 00:00:00+00'),
    ('expired', '\x676f6e65', 3, '2020-01-01 00:00:00+00');
