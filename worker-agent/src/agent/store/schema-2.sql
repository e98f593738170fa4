-- SQLite keeps a 0 and a 1 in no bytes at all, so these flags can change on a disk that is full.
ALTER TABLE runs ADD COLUMN is_paused    INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN is_cancelled INTEGER NOT NULL DEFAULT 0;  -- there was no room for its closing event
ALTER TABLE runs ADD COLUMN is_removed   INTEGER NOT NULL DEFAULT 0;  -- hidden, while its rows go a few at a time

ALTER TABLE runs ADD COLUMN is_guest INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN bytes    INTEGER NOT NULL DEFAULT 0;  -- what it counts toward a guest's quota

-- An added column takes its place in an old row only when the row is written.
UPDATE runs SET bytes = 0;

CREATE INDEX runs_of_guests ON runs (client, bytes) WHERE is_guest AND NOT is_removed;

-- The blobs that guests have brought to the library.
CREATE TABLE uploads (
    digest TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    bytes  INTEGER NOT NULL
) STRICT;

-- `runs.weights` now names a file in the folder `weights`. Opening the store moves the table of that name there.
