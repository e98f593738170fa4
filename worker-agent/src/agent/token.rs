//! The secrets that admit clients.

use derby_protocol::wire::Role;
use serde::{Deserialize, Deserializer, Serialize, de};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::host::machine;

const RANDOM_BYTES: usize = 16;

/// The agent's secret, from which the owner's and the guests' tokens come.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Token {
    #[serde(deserialize_with = "long_enough")]
    token: String,
}

impl Token {
    pub(super) fn random() -> Self {
        Self { token: machine::random_hex::<RANDOM_BYTES>() }
    }

    /// Returns the owner's token.
    pub(crate) fn owner(&self) -> String {
        self.token.clone()
    }

    /// Returns the guests' token. It is a one-way function of the owner's, so that one file holds both, and both rotate
    /// together.
    pub(crate) fn guest(&self) -> String {
        hex::encode(&Sha256::digest(format!("guest {}", self.token))[..RANDOM_BYTES])
    }

    /// Says whether a text is long enough to be a token. A join code is far shorter.
    pub(crate) fn could_be(offered: &str) -> bool {
        offered.len() >= 2 * RANDOM_BYTES
    }

    /// Returns the role that a token gives, if it gives one. The comparison takes constant time.
    pub(crate) fn role_of(&self, offered: &str) -> Option<Role> {
        let [owner, guest] =
            [self.owner(), self.guest()].map(|token| bool::from(token.as_bytes().ct_eq(offered.as_bytes())));
        owner.then_some(Role::Owner).or(guest.then_some(Role::Guest))
    }
}

fn long_enough<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let token = String::deserialize(deserializer)?;
    if hex::decode(&token).is_ok_and(|bytes| bytes.len() >= RANDOM_BYTES) {
        Ok(token)
    } else {
        Err(de::Error::custom("a weak token"))
    }
}
