-- Snapshots are files in the folder `weights` too, and belong to their runs as confusion matrices do.
ALTER TABLE confusions RENAME TO blobs;
DROP INDEX confusions_by_digest;
CREATE INDEX blobs_by_digest ON blobs (digest);

ALTER TABLE runs ADD COLUMN keeps_snapshots INTEGER NOT NULL DEFAULT 0;

-- An added column takes its place in an old row only when the row is written.
UPDATE runs SET keeps_snapshots = 0;
