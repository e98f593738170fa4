//! From the names of a race's lanes to their devices.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use derby_protocol::{Device, Precision};
use futures_util::future::try_join_all;

use super::lane::{AgentAccess, Lane};
use super::settings::RaceSettings;
use crate::client::identity::identity;
use crate::client::link::{read_link, split_name};
use crate::client::retry::may_pass;
use crate::host::devices::{self, ProbeSettings};
use crate::host::error::BadInput;
use crate::host::machine;

/// In place of a device's ID, this stands for every device that is no group. `all@bf16` is each that has bf16.
const ALL: &str = "all";

/// How often the agents are asked again, while a lane is waited for.
const ASK_EVERY: Duration = Duration::from_secs(1);

/// An agent that the race was given.
struct NamedAgent<'a> {
    name: &'a str,
    access: AgentAccess,
    /// The devices that it offers now, or why it did not answer.
    devices: Result<Vec<Device>, String>,
}

/// Finds every lane's device before any starts, so that a typing error costs nothing. `notify` hears what is waited
/// for, and what is left out.
pub(crate) async fn resolve(settings: &RaceSettings, notify: fn(&str)) -> Result<Vec<Lane>> {
    let names = &settings.lanes;
    if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
        bail!(BadInput(format!("lane {name} is given twice; give it once")));
    }
    let links = read_links(&settings.agents)?;
    let here = names.iter().map(|name| find_here(name, &settings.probe).with_context(|| format!("lane {name}")));
    let here = here.collect::<Result<Vec<_>>>()?;
    let began = Instant::now();
    let mut awaited = Vec::new();
    let mut lanes = Vec::<Lane>::new();
    loop {
        let agents = try_join_all(links.iter().map(|(name, access)| ask_agent(name, access))).await?;
        for (name, here) in names.iter().zip(&here) {
            let remote = find_remote(name, &agents).with_context(|| format!("lane {name}"))?;
            if here.is_empty() && remote.is_empty() {
                bail!(BadInput(format!(
                    "lane {name}: no device has that precision; `digit-derby devices` lists theirs"
                )));
            }
            for lane in here.iter().cloned().chain(remote) {
                let is_twin = |known: &Lane| known.name == lane.name || is_all(name) && is_same_device(known, &lane);
                if !lanes.iter().any(is_twin) {
                    lanes.push(lane);
                }
            }
        }
        let absent: Vec<_> = lanes.iter().filter(|lane| lane.absence.is_some()).map(|lane| lane.name.clone()).collect();
        if absent.is_empty() || began.elapsed() >= settings.wait {
            check_absences(&lanes, &agents, settings, notify)?;
            break;
        }
        if absent != awaited {
            notify(&format!("Waiting for {}", absent.join(", ")));
            awaited = absent;
        }
        lanes.clear();
        tokio::time::sleep(ASK_EVERY).await;
    }
    let race = machine::random_hex::<6>();
    lanes.iter_mut().enumerate().for_each(|(index, lane)| lane.run = format!("{race}-{index}"));
    Ok(lanes)
}

/// Refuses a race that lacks a lane, unless it may go on without it.
fn check_absences(lanes: &[Lane], agents: &[NamedAgent], settings: &RaceSettings, notify: fn(&str)) -> Result<()> {
    let absences: Vec<_> = lanes.iter().filter_map(|lane| Some((&lane.name, lane.absence.as_ref()?))).collect();
    let Some((name, absence)) = absences.first() else { return Ok(()) };
    if settings.skips_unreachable && absences.len() < lanes.len() {
        absences.iter().for_each(|(name, absence)| notify(&format!("Going on without {name}: {absence}")));
        return Ok(());
    }
    let message = match settings.wait.is_zero() {
        true => format!("lane {name}: {absence}. To wait for it, add --wait TIME"),
        false => format!("lane {name}, after {}: {absence}", humantime::format_duration(settings.wait)),
    };
    // With every agent there, and no wait asked for, the name is most likely mistyped.
    let is_mistyped = settings.wait.is_zero() && agents.iter().all(|agent| agent.devices.is_ok());
    Err(if is_mistyped { BadInput(message).into() } else { anyhow!(message) })
}

fn read_links(arguments: &[String]) -> Result<Vec<(&str, AgentAccess)>> {
    let mut links = Vec::<(&str, AgentAccess)>::new();
    for argument in arguments {
        let (Some(name), link) = split_name(argument) else {
            bail!(BadInput("write --agent as NAME=LINK, with letters, digits, `-` or `_` in NAME".into()));
        };
        if links.iter().any(|(known, _)| *known == name) {
            bail!(BadInput(format!("two agents are named {name}; give each its own name")));
        }
        let link = read_link(link).with_context(|| format!("agent {name}"))?;
        links.push((name, AgentAccess { link, identity: identity() }));
    }
    Ok(links)
}

/// A wrong token or certificate is an error at once, since neither waiting nor going on would be what the user wants.
async fn ask_agent<'a>(name: &'a str, access: &AgentAccess) -> Result<NamedAgent<'a>> {
    let devices = match access.connect().await {
        Ok((_, welcome)) => Ok(welcome.status.devices),
        Err(error) if may_pass(&error) => Err(format!("agent {name}: {error:#}")),
        Err(error) => return Err(error.context(format!("agent {name}"))),
    };
    Ok(NamedAgent { name, access: access.clone(), devices })
}

/// Finds the lanes that a name stands for on this machine.
fn find_here(name: &str, probe: &ProbeSettings) -> Result<Vec<Lane>, BadInput> {
    Ok(match Precision::split(name) {
        _ if name.contains('/') => Vec::new(),
        (ALL, precision) => {
            let offered = devices::all(probe);
            let each = singles(&offered, "").filter_map(|device| device.at(precision).ok());
            each.map(|device| lane(&device.id, device.clone(), None)).collect()
        }
        _ => vec![lane(name, devices::choose(name, false, probe)?.candidates.remove(0), None)],
    })
}

/// Finds those on an agent, as `AGENT/ID`, or on a node that has joined one, as `NODE/ID` or `AGENT/NODE/ID`.
fn find_remote(name: &str, agents: &[NamedAgent]) -> Result<Vec<Lane>, BadInput> {
    let Some((place, id)) = name.split_once('/') else {
        let precision = Precision::split(name).1;
        let may_have_it = |agent: &&NamedAgent| {
            agent.devices.iter().all(|all| all.is_empty() || all.iter().any(|device| device.at(precision).is_ok()))
        };
        let agents = agents.iter().filter(|_| is_all(name)).filter(may_have_it);
        let lanes = agents.map(|agent| find_on(agent, &format!("{}/", agent.name), name));
        return Ok(lanes.collect::<Result<Vec<_>, _>>()?.concat());
    };
    if let Some(agent) = agents.iter().find(|agent| agent.name == place) {
        return find_on(agent, &format!("{place}/"), id);
    }
    let node = format!("{place}/");
    match agents.iter().find(|agent| agent.devices.iter().flatten().any(|device| device.id.starts_with(&node))) {
        Some(agent) => find_on(agent, "", name),
        None if agents.is_empty() => {
            Err(BadInput("no agent or joined node has that name; add --agent NAME=LINK".into()))
        }
        None => {
            let silent = agents.iter().find_map(|agent| agent.devices.clone().err());
            Ok(vec![absent(name, silent.unwrap_or_else(|| format!("no agent or joined node has the name {place}")))])
        }
    }
}

/// Finds the lanes that an ID stands for on one agent. Their names start with `prefix`.
fn find_on(agent: &NamedAgent, prefix: &str, id: &str) -> Result<Vec<Lane>, BadInput> {
    let name = format!("{prefix}{id}");
    let offered = match &agent.devices {
        Ok(offered) => offered,
        Err(problem) => return Ok(vec![absent(&name, problem.clone())]),
    };
    let node = &id[..id.rfind('/').map_or(0, |slash| slash + 1)];
    let on_agent = |name: &str, device| lane(name, device, Some(agent.access.clone()));
    let (plain, precision) = Precision::split(id);
    let each = || devices::each_at(singles(offered, node), precision);
    Ok(match singles(offered, node).next() {
        None if is_all(id) || !node.is_empty() || plain == "auto" => {
            let which = node.strip_suffix('/').map(|node| format!(" named {node}")).unwrap_or_default();
            vec![absent(&name, format!("no node{which} has joined the agent {}", agent.name))]
        }
        _ if is_all(id) => {
            each()?.iter().map(|device| on_agent(&format!("{prefix}{}", device.id), device.clone())).collect()
        }
        Some(_) if plain.strip_prefix(node) == Some("auto") => vec![on_agent(&name, each()?.remove(0))],
        _ => vec![on_agent(&name, devices::find(offered, id)?)],
    })
}

/// Lists a node's devices without their groups. A job under a launcher offers only its group, which then counts as one.
fn singles<'a>(offered: &'a [Device], node: &'a str) -> impl Iterator<Item = &'a Device> {
    let is_group = |device: &Device| device.id.contains('+');
    let place = |device: &'a Device| device.id.rsplit_once('/').map(|(node, _)| node);
    let has_singles = move |group| offered.iter().any(|other| !is_group(other) && place(other) == place(group));
    offered.iter().filter(move |device| device.id.starts_with(node) && !(is_group(device) && has_singles(device)))
}

fn is_all(name: &str) -> bool {
    Precision::split(name).0.rsplit('/').next() == Some(ALL)
}

fn is_same_device(first: &Lane, second: &Lane) -> bool {
    let [ours, theirs] = [first, second].map(|lane| lane.agent.as_ref().map(|agent| &agent.link.address));
    ours == theirs && first.device.id == second.device.id
}

fn lane(name: &str, device: Device, agent: Option<AgentAccess>) -> Lane {
    Lane { name: name.into(), device, run: String::new(), round: 0, agent, absence: None }
}

fn absent(name: &str, absence: String) -> Lane {
    Lane { absence: Some(absence), ..lane(name, Device::new(name, "", ""), None) }
}
