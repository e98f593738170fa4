//! From the names of a race's lanes to their devices.

use anyhow::{Context, Result};
use derby_protocol::Device;

use super::lane::{AgentAccess, Lane};
use super::settings::RaceSettings;
use crate::client::identity::identity;
use crate::client::link::read_link;
use crate::host::devices::{self, ProbeSettings};
use crate::host::error::BadInput;
use crate::host::machine;

/// An agent that the race was given, with the devices that it offers now.
struct NamedAgent<'a> {
    name: &'a str,
    access: AgentAccess,
    devices: Vec<Device>,
}

/// Finds every lane's device before any starts, so that a typing error costs nothing.
pub(crate) async fn resolve(settings: &RaceSettings) -> Result<Vec<Lane>> {
    let mut agents = Vec::new();
    for argument in &settings.agents {
        let named = argument.split_once('=').filter(|(name, _)| machine::is_identifier(name));
        let (name, link) = named
            .ok_or_else(|| BadInput("write --agent as NAME=LINK, with letters, digits, `-` or `_` in NAME".into()))?;
        agents.push(ask_agent(name, link).await.with_context(|| format!("agent {name}"))?);
    }
    let race = machine::random_hex::<6>();
    let mut lanes = Vec::<Lane>::new();
    for (index, name) in settings.lanes.iter().enumerate() {
        if lanes.iter().any(|lane| lane.name == *name) {
            return Err(BadInput(format!("lane {name} is given twice; give it once")).into());
        }
        let (agent, device) = find(name, &agents, &settings.probe).with_context(|| format!("lane {name}"))?;
        lanes.push(Lane { name: name.clone(), device, run: format!("{race}-{index}"), round: 0, agent });
    }
    Ok(lanes)
}

async fn ask_agent<'a>(name: &'a str, link: &str) -> Result<NamedAgent<'a>> {
    let access = AgentAccess { link: read_link(link)?, identity: identity() };
    let (_, welcome) = access.connect().await?;
    Ok(NamedAgent { name, access, devices: welcome.status.devices })
}

/// Finds a lane's device: here as `ID`, on an agent as `AGENT/ID`, or on a node that has joined one as `NODE/ID`.
fn find(lane: &str, agents: &[NamedAgent], probe: &ProbeSettings) -> Result<(Option<AgentAccess>, Device), BadInput> {
    let Some((place, id)) = lane.split_once('/') else {
        return Ok((None, devices::choose(lane, false, probe)?.candidates.remove(0)));
    };
    let named = agents.iter().find(|agent| agent.name == place).map(|agent| (agent, id));
    let with_node = || agents.iter().find(|agent| agent.devices.iter().any(|device| device.id == lane));
    let (agent, id) = named
        .or_else(|| Some((with_node()?, lane)))
        .ok_or_else(|| BadInput("no agent or joined node has that name; add --agent NAME=LINK".into()))?;
    Ok((Some(agent.access.clone()), devices::find(&agent.devices, id)?))
}
