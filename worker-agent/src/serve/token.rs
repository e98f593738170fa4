//! The secret that admits a client. It is kept between starts, so that an open page finds its agent again.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::files::{self, Readers};

const FILE_NAME: &str = "token.json";
const FORMAT_VERSION: u32 = 1;
const RANDOM_BYTES: usize = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct Token {
    version: u32,
    #[serde(default)]
    token: String,
}

impl Token {
    pub(super) fn load_or_create(state_dir: Option<&Path>) -> Result<Self> {
        let default = || dirs::data_local_dir().map(|data| data.join("digit-derby"));
        let folder = state_dir
            .map(Path::to_owned)
            .or_else(default)
            .context("this user has no data folder; give a --state-dir")?;
        let path = folder.join(FILE_NAME);
        let fresh = serde_json::to_vec(&Self::random()?)?;
        let text = std::fs::create_dir_all(&folder)
            .and_then(|()| files::create_if_missing(&path, Readers::Owner, &fresh))
            .and_then(|()| std::fs::read(&path))
            .with_context(|| format!("cannot keep the token in {folder:?}; choose another --state-dir"))?;
        let damaged = || format!("{path:?} is damaged; delete it to get a new token");
        let stored: Self = serde_json::from_slice(&text).ok().with_context(damaged)?;
        ensure!(
            stored.version <= FORMAT_VERSION,
            "{path:?} is from a newer Digit Derby; upgrade, or choose another --state-dir"
        );
        ensure!(hex::decode(&stored.token).is_ok_and(|bytes| bytes.len() >= RANDOM_BYTES), damaged());
        Ok(stored)
    }

    fn random() -> Result<Self> {
        let mut bytes = [0; RANDOM_BYTES];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;
        Ok(Self { version: FORMAT_VERSION, token: hex::encode(bytes) })
    }

    pub(super) fn admits(&self, offered: &str) -> bool {
        self.token.as_bytes().ct_eq(offered.as_bytes()).into()
    }

    pub(super) fn reveal(&self) -> &str {
        &self.token
    }
}
