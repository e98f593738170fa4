-- A run's latest checkpoint, until the run ends. It is a file in the folder `checkpoints`.
CREATE TABLE checkpoints (
    run         TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    digest      TEXT NOT NULL,
    step        INTEGER NOT NULL,
    spec_digest TEXT NOT NULL,     -- that of the spec in force, which an amendment changes
    bytes       INTEGER NOT NULL,  -- what it counts toward a guest's quota
    reported    TEXT NOT NULL      -- the sum of the events before it, so that a restart reads only those after it
) STRICT;

ALTER TABLE runs ADD COLUMN attempt    TEXT;                        -- the ID of its latest attempt
ALTER TABLE runs ADD COLUMN tries      INTEGER NOT NULL DEFAULT 0;  -- the attempts since it last got further
ALTER TABLE runs ADD COLUMN tried_step INTEGER NOT NULL DEFAULT 0;  -- the steps reported before the latest
ALTER TABLE runs ADD COLUMN amendment  TEXT;                        -- its owner's latest
ALTER TABLE runs ADD COLUMN uploaded   TEXT;                        -- the digest of the checkpoint that it was submitted with

ALTER TABLE runs ADD COLUMN is_stopping INTEGER NOT NULL DEFAULT 0;  -- it has had the order `stop`
ALTER TABLE runs ADD COLUMN is_failed   INTEGER NOT NULL DEFAULT 0;  -- there was no room for its closing event

-- An added column takes its place in an old row only when the row is written.
UPDATE runs SET is_failed = 0;
