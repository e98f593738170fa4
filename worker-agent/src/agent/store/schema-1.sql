CREATE TABLE runs (
    number    INTEGER PRIMARY KEY,  -- the order of submission
    id        TEXT NOT NULL UNIQUE,
    client    TEXT NOT NULL,        -- SHA-256 of the client's identity
    device    TEXT NOT NULL,
    processor TEXT NOT NULL,        -- names the queue, even while the device's node is away
    spec      TEXT NOT NULL,
    state     TEXT NOT NULL,        -- queued, running, or the closing event's type
    submitted INTEGER NOT NULL,     -- seconds since 1970
    ended     INTEGER,
    first_seq INTEGER,              -- of the first event from its device; those before are the queue's
    steps     INTEGER NOT NULL DEFAULT 0,
    accuracy  REAL,
    weights   TEXT                  -- the digest of its parts in `weights`
) STRICT;

CREATE INDEX runs_by_client ON runs (client, number);
CREATE INDEX runs_by_weights ON runs (weights);

CREATE TABLE events (
    run  TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    seq  INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT;

CREATE TABLE weights (
    run   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    part  INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (run, part)
) STRICT;
