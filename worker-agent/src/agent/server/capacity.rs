//! How many connections the agent takes. Each is an open file, and the database and the runs need theirs too.

use tracing::warn;

/// The most connections that are no WebSockets. More wait in the system's backlog.
const MOST_HTTP_CONNECTIONS: u64 = 384;

/// The open files for the database, the runs' pipes and the logs.
const OWN_FILES: u64 = 64;

/// The socket, and the file of an upload.
const FILES_A_WEBSOCKET: u64 = 2;

/// The most connections of each kind.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    pub http_connections: usize,
    pub websockets: usize,
    /// The system's limit on open files, if that is what bounds the two.
    pub scarce_files: Option<u64>,
}

impl Capacity {
    /// Raises this process's limit on open files as far as is needed and allowed.
    pub(crate) fn secure(websockets: u16) -> Self {
        let wanted = u64::from(websockets);
        let needed = OWN_FILES + MOST_HTTP_CONNECTIONS + FILES_A_WEBSOCKET * wanted;
        let files = rlimit::increase_nofile_limit(needed).unwrap_or(needed);
        if files >= needed {
            return Self {
                http_connections: MOST_HTTP_CONNECTIONS as usize,
                websockets: wanted as usize,
                scarce_files: None,
            };
        }
        // A request can wait its turn, so most of the files go to the WebSockets, which cannot.
        let spare = files.saturating_sub(OWN_FILES);
        let http_connections = (spare / 8).clamp(4, MOST_HTTP_CONNECTIONS);
        let websockets = (spare.saturating_sub(http_connections) / FILES_A_WEBSOCKET).clamp(1, wanted);
        if websockets < wanted {
            warn!(
                "the system allows {files} open files, enough for {websockets} clients; `ulimit -n {needed}` admits {wanted}"
            );
        }
        Self { http_connections: http_connections as usize, websockets: websockets as usize, scarce_files: Some(files) }
    }

    /// Says why one more WebSocket is refused.
    pub(super) fn refusal(self) -> String {
        let full = format!("The agent has {} connections, which is its limit", self.websockets);
        match self.scarce_files {
            None => format!("{full}. Try again later."),
            Some(files) => {
                format!("{full} with {files} open files. Try again later, or ask its owner to raise `ulimit -n`.")
            }
        }
    }
}
