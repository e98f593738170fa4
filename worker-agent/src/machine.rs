//! Names and random IDs.

use sha2::{Digest, Sha256};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

const LONGEST_NAME: usize = 64;

/// What lanes already call the page's own devices and those of the agent that served it.
const RESERVED: [&str; 2] = ["browser", "agent"];

pub(crate) fn host_name() -> Option<String> {
    System::host_name().ok()
}

/// Whether or not this process may use them.
pub(crate) fn all_cores() -> usize {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system.map_or(1, |system| system.cpus().len())
}

/// Without the domain, which changes with the network.
pub(crate) fn name() -> String {
    host_name().and_then(|name| parse_name(name.split('.').next()?).ok()).unwrap_or_else(|| "host".into())
}

/// A machine's name ends up in lanes, links and a folder's path.
pub(crate) fn parse_name(name: &str) -> Result<String, String> {
    match is_identifier(name) && !RESERVED.contains(&name) {
        true => Ok(name.to_owned()),
        false => Err(format!("use 1 to {LONGEST_NAME} letters, digits, `-` or `_`, and neither `browser` nor `agent`")),
    }
}

pub(crate) fn is_identifier(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Hashed, because events are made to be shared. Cloned machines have one machine ID, so the name counts too.
pub(crate) fn id() -> String {
    let machine = crate::platform::machine_id();
    hex::encode(&Sha256::new().chain_update(machine).chain_update(host_name().unwrap_or_default()).finalize()[..8])
}

pub(crate) fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    hex::encode(bytes)
}
