//! The lanes that a race could have, and why some cannot run.

use std::fmt;

use derby_protocol::catalogue::Recording;
use derby_protocol::wire::{Queue, Role};
use derby_protocol::{Device, Precision, SelectError};

use super::placement::{Place, Placement};
use crate::agents::{AgentsState, Connection, HOME, Host, WebGpu};
use crate::shell::BrowserEngine;

/// The name of the lane that plays a recording.
const RECORDING: &str = "recording";

/// A lane that the user can tick.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Offer {
    /// The lane's name, such as `browser/cpu`.
    pub lane: String,
    /// Its place among all offers, which picks its colour.
    pub index: usize,
    pub placement: Result<Placement, Unavailable>,
    pub queue: Option<Queue>,
}

/// Why a lane cannot run.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unavailable {
    NoSimd,
    GpuNotProbed,
    /// A participant is on the room's plain address.
    InsecureRoom,
    /// The browser has no GPU to offer, for this reason.
    NoWebGpu(String),
    NoTimestamps,
    NoRecording,
    /// The page has no token for an agent of its own.
    NoAgent(Host),
    /// The lane's agent is not connected, with the cause and the cure.
    NoConnection(String),
    NoSuchDevice,
    /// The device lacks the lane's precision, with the cause and the cure.
    NoPrecision(String),
}

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoSimd => "This browser is too old for WebAssembly SIMD. Update it to train here.",
            Self::GpuNotProbed => "Looking for a GPU…",
            Self::InsecureRoom => "WebGPU needs a secure page. Press Use my GPU.",
            Self::NoWebGpu(problem) | Self::NoConnection(problem) | Self::NoPrecision(problem) => problem,
            Self::NoTimestamps => "This WebGPU adapter lacks timestamp-query, which Burn needs to start. Use browser/gpu.",
            Self::NoRecording => "This site has no recording of this spec. The presets on a subset have one.",
            Self::NoAgent(Host::Site) => "No agent. For native speed, run digit-derby serve and open the link that it prints.",
            Self::NoAgent(Host::Agent) => {
                "The agent is running, but this page lacks its token. Open the link that it printed, which digit-derby link prints again."
            }
            Self::NoAgent(Host::Workshop) => "Join the room to use its agent. Its teacher opens the link that the agent printed.",
            Self::NoSuchDevice => "No such device is on offer. Add its agent, let its node join, or untick it.",
        })
    }
}

impl Unavailable {
    /// Says why a lane could not run, in words that stay true when its agent is back.
    pub(super) fn in_hindsight(&self) -> String {
        match self {
            Self::NoConnection(_) => "The page had no connection to its agent when the race began.".into(),
            other => other.to_string(),
        }
    }
}

impl Offer {
    pub(crate) fn is_recording(&self) -> bool {
        self.lane.starts_with(RECORDING)
    }

    pub(crate) fn is_in_browser(&self) -> bool {
        self.lane.starts_with("browser/")
    }

    /// Returns whether it is the lane `other` in another precision.
    pub(crate) fn is_variant_of(&self, other: &Self) -> bool {
        self.lane != other.lane && Precision::split(&self.lane).0 == other.lane
    }

    /// Returns its device's ID, if that device is this agent's.
    pub(crate) fn device_on(self, agent: &str) -> Option<String> {
        let placement = self.placement.ok()?;
        (placement.place == Place::Agent(agent.into())).then_some(placement.device.id)
    }

    /// Returns whether it suits a first race.
    ///
    /// Burn and PyTorch on a CPU are second opinions, and several ranks would wait for their own devices' lanes.
    /// Another precision than float32 is for the user to choose.
    pub(crate) fn is_ticked_by_default(&self) -> bool {
        self.placement.as_ref().is_ok_and(|Placement { device, .. }| {
            !device.software
                && device.precision().is_exact()
                && device.engine != "burn"
                && !device.id.contains("torch-cpu")
                && !device.id.contains('+')
        })
    }
}

/// Lists the browser's lanes, the agents', a site's recording, and then those of `named` that nothing offers.
pub(super) fn list(agents: &AgentsState, recording: &Option<Option<Recording>>, named: &[String]) -> Vec<Offer> {
    let mut offers: Vec<Offer> = Vec::new();
    let mut offer = |lane: String, placement, queue| {
        if offers.iter().all(|offer| offer.lane != lane) {
            offers.push(Offer { lane, index: offers.len(), placement, queue });
        }
    };
    offer("browser/cpu".into(), browser_cpu(agents), None);
    offer("browser/gpu".into(), browser_gpu(agents, BrowserEngine::Gpu), None);
    offer("browser/burn".into(), browser_gpu(agents, BrowserEngine::Burn), None);
    for agent in &agents.known {
        let problem = agent.problem(&agents.browser.origin()).map(Unavailable::NoConnection);
        for (index, device) in agent.devices().iter().enumerate() {
            for device in Precision::ALL.into_iter().filter_map(|precision| device.at(precision).ok()) {
                let lane = agent.lane_name(&device.id);
                let placement = problem.clone().map_or_else(|| Ok(Placement::on(agent, device)), Err);
                offer(lane, placement, agent.welcome.status.queues.get(index).copied());
            }
        }
    }
    if let Some(recording) = recording.clone() {
        let placement = recording.map(|found| Placement {
            place: Place::Recording(found.url),
            device: found.device,
            is_here: false,
        });
        offer(RECORDING.into(), placement.ok_or(Unavailable::NoRecording), None);
    }
    // Shows a visitor what an agent would add.
    let placeholder = agents.known.iter().all(|agent| agent.welcome.version == 0).then(|| format!("{HOME}/cpu"));
    for lane in placeholder.iter().chain(named) {
        offer(lane.clone(), unlisted(agents, lane).unwrap_or_else(|| Err(why_missing(agents, lane))), None);
    }
    offers
}

fn browser_cpu(agents: &AgentsState) -> Result<Placement, Unavailable> {
    if !agents.browser.has_simd {
        return Err(Unavailable::NoSimd);
    }
    let mut device = Device::new("cpu", "This computer's CPU", "derby-cpu");
    device.detail = if agents.browser.has_relaxed_simd { "wasm relaxed SIMD" } else { "wasm SIMD128" }.into();
    Ok(Placement::in_browser(BrowserEngine::Cpu, device, "cpu"))
}

fn browser_gpu(agents: &AgentsState, engine: BrowserEngine) -> Result<Placement, Unavailable> {
    let is_in_room = agents.known.iter().any(|agent| agent.welcome.role == Role::Participant);
    match &agents.browser.webgpu {
        None => Err(Unavailable::GpuNotProbed),
        Some(_) if !agents.browser.is_secure && is_in_room => Err(Unavailable::InsecureRoom),
        Some(WebGpu::Missing { problem }) => Err(Unavailable::NoWebGpu(problem.clone())),
        Some(WebGpu::Adapter { timestamps: false, .. }) if engine == BrowserEngine::Burn => {
            Err(Unavailable::NoTimestamps)
        }
        Some(WebGpu::Adapter { name, software, .. }) => {
            let (id, driver) = if engine == BrowserEngine::Burn { ("burn", "burn") } else { ("gpu", "derby-gpu") };
            let mut device = Device::new(id, name, driver);
            device.detail = "WebGPU".into();
            device.software = *software;
            Ok(Placement::in_browser(engine, device, if *software { "cpu" } else { "gpu" }))
        }
    }
}

/// Places a lane such as `agent/cuda:0+2`, which an agent does not list but can put together.
fn unlisted(agents: &AgentsState, lane: &str) -> Option<Result<Placement, Unavailable>> {
    agents.known.iter().filter(|agent| agent.connection == Connection::Connected).find_map(|agent| {
        let id = lane.strip_prefix(agent.label()).and_then(|rest| rest.strip_prefix('/'));
        let id = id.or((agent.name == HOME && lane.contains('/')).then_some(lane))?;
        match Device::select(agent.devices(), id) {
            Ok(device) => Some(Ok(Placement::on(agent, device))),
            Err(error @ (SelectError::NoPrecision(_) | SelectError::UnknownPrecision(_))) => {
                Some(Err(Unavailable::NoPrecision(format!("{error}."))))
            }
            Err(_) => None,
        }
    })
}

fn why_missing(agents: &AgentsState, lane: &str) -> Unavailable {
    let owner = lane.split('/').next().unwrap_or_default();
    match agents.known.iter().find(|agent| agent.name == owner) {
        Some(agent) => {
            agent.problem(&agents.browser.origin()).map_or(Unavailable::NoSuchDevice, Unavailable::NoConnection)
        }
        None if owner == HOME => Unavailable::NoAgent(agents.browser.host),
        None => Unavailable::NoSuchDevice,
    }
}
