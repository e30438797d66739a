CREATE TABLE IF NOT EXISTS signpace_store_v1 (
    name       TEXT NOT NULL PRIMARY KEY,
    value      BLOB NOT NULL,
    revision   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL -- microseconds since 1970
);
CREATE INDEX IF NOT EXISTS signpace_store_v1_expires_at ON signpace_store_v1 (expires_at);
INSERT INTO signpace_store_v1 VALUES
    ('live', x'6b657074', 8070450532247928833, 7258118400000000),
    ('expired', x'676f6e65', 3, 1577836800000000);
