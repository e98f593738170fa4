//! Who is asking.

use derby_protocol::wire::Role;

use crate::host::blob;

/// A client, with the role that its token gives it.
#[derive(Clone)]
pub(crate) struct Caller {
    /// A digest, since the identity itself is the client's secret.
    pub client: String,
    pub role: Role,
}

impl Caller {
    pub(crate) fn new(identity: &str, role: Role) -> Self {
        Self { client: blob::digest(identity.as_bytes()), role }
    }

    /// Says whether the guests' quotas and permissions apply, which they do to a participant too.
    pub(crate) fn is_guest(&self) -> bool {
        self.role != Role::Owner
    }
}
