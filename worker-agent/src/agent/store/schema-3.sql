-- The confusion matrices that were too large for their events. Each is a file in the folder `weights`, as weights are.
CREATE TABLE confusions (
    run    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    PRIMARY KEY (run, digest)
) STRICT, WITHOUT ROWID;

CREATE INDEX confusions_by_digest ON confusions (digest);
