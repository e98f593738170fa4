//! The secrets that admit clients.

use derby_protocol::wire::Role;
use serde::{Deserialize, Deserializer, Serialize, de};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::machine;

const RANDOM_BYTES: usize = 16;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Token {
    #[serde(deserialize_with = "long_enough")]
    token: String,
}

impl Token {
    pub(super) fn random() -> Self {
        Self { token: machine::random_hex::<RANDOM_BYTES>() }
    }

    pub(crate) fn owner(&self) -> String {
        self.token.clone()
    }

    /// A one-way function of the owner's, so that one file holds both, and both rotate together.
    pub(crate) fn guest(&self) -> String {
        hex::encode(&Sha256::digest(format!("guest {}", self.token))[..RANDOM_BYTES])
    }

    /// A join code is far shorter.
    pub(crate) fn could_be(offered: &str) -> bool {
        offered.len() >= 2 * RANDOM_BYTES
    }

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
