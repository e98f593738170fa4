//! What guests have stored, for their quotas.

use rusqlite::params;

use super::blob_folder::LEAST_BYTES;
use super::database::Store;
use super::error::Result;

impl Store {
    /// Returns the bytes of one guest's runs, checkpoints and uploads, and those of all guests'.
    pub(crate) fn guests_bytes(&self, client: &str) -> Result<[u64; 2]> {
        let sql = "SELECT coalesce(sum(bytes) FILTER (WHERE client = ?), 0), coalesce(sum(bytes), 0) FROM (
            SELECT client, bytes FROM runs WHERE is_guest AND NOT is_removed UNION ALL SELECT client, bytes FROM uploads
            UNION ALL SELECT client, checkpoints.bytes FROM checkpoints CROSS JOIN runs ON id = run
            WHERE is_guest AND NOT is_removed)";
        Ok(self.db.prepare_cached(sql)?.query_row([client], |row| Ok([row.get(0)?, row.get(1)?]))?)
    }

    /// Counts an upload toward a guest's quota. A blob counts for the first guest who brought it.
    pub(crate) fn note_upload(&self, client: &str, digest: &str, bytes: u64) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO uploads VALUES (?, ?, ?)";
        Ok(self.db.execute(sql, params![digest, client, bytes.max(LEAST_BYTES)]).map(drop)?)
    }

    /// Returns the library's files that count for some guest: blobs, which go by their digests, and partial ones.
    pub(crate) fn uploads(&self) -> Result<Vec<String>> {
        self.column("SELECT digest FROM uploads", [])
    }

    /// Stops counting an upload toward a quota.
    pub(crate) fn forget_upload(&self, digest: &str) -> Result<()> {
        Ok(self.db.execute("DELETE FROM uploads WHERE digest = ?", [digest]).map(drop)?)
    }
}
