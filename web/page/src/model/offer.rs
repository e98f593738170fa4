//! The lanes that a race could have, and why some cannot run.

use derby_protocol::Device;
use derby_protocol::wire::Welcome;
use serde::Deserialize;

/// The host of the browser's devices, and of an agent's on the same machine.
const THIS_MACHINE: &str = "browser";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BrowserEngine {
    Cpu,
    Burn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Browser(BrowserEngine),
    Agent,
}

/// What `web/js/webgpu.js` found.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum WebGpu {
    Adapter { name: String, software: bool },
    Missing { problem: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AgentStatus {
    /// The page was opened without a token.
    Absent,
    Connecting,
    Connected,
    Unreachable,
    Refused(String),
}

/// What is known about the browser and the agent.
pub(crate) struct Hardware {
    pub has_simd: bool,
    /// `None` until the browser has answered.
    pub webgpu: Option<WebGpu>,
    pub agent: AgentStatus,
    /// The agent's latest, kept while it is out of reach.
    pub welcome: Welcome,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Offer {
    /// Such as `browser/cpu`.
    pub lane: String,
    /// Its place among all offers, which picks its colour.
    pub index: usize,
    /// Or why the lane cannot run.
    pub venue: Result<Venue, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Venue {
    pub place: Place,
    pub device: Device,
    /// Equal for lanes that would compete.
    pub processor: String,
}

impl Hardware {
    pub(crate) fn is_known(&self) -> bool {
        self.webgpu.is_some() && self.agent != AgentStatus::Connecting
    }

    /// The browser's lanes, the agent's, and then those of `named` that nothing offers.
    pub(crate) fn offers(&self, named: &[String]) -> Vec<Offer> {
        let mut offers =
            vec![("browser/cpu".to_owned(), self.browser_cpu()), ("browser/burn".to_owned(), self.browser_burn())];
        for device in &self.welcome.devices {
            let host = if self.welcome.same_machine { THIS_MACHINE } else { &device.host };
            let venue =
                Venue { place: Place::Agent, device: device.clone(), processor: format!("{host}/{}", device.hardware) };
            offers.push((format!("agent/{}", device.id), self.agent_problem().map_or(Ok(venue), Err)));
        }
        if self.welcome.devices.is_empty() {
            offers.push(("agent/cpu".to_owned(), Err(self.missing("agent/cpu"))));
        }
        for lane in named {
            if !offers.iter().any(|(offered, _)| offered == lane) {
                offers.push((lane.clone(), Err(self.missing(lane))));
            }
        }
        offers.into_iter().enumerate().map(|(index, (lane, venue))| Offer { lane, index, venue }).collect()
    }

    fn browser_cpu(&self) -> Result<Venue, String> {
        if !self.has_simd {
            return Err("This browser is too old for WebAssembly SIMD. Update it to train here.".into());
        }
        let mut device = Device::new("cpu", "This computer's CPU", "derby-cpu");
        device.detail = "wasm SIMD128, 1 thread".into();
        Ok(in_browser(BrowserEngine::Cpu, device, "cpu"))
    }

    fn browser_burn(&self) -> Result<Venue, String> {
        match &self.webgpu {
            None => Err("Looking for a GPU…".into()),
            Some(WebGpu::Missing { problem }) => Err(problem.clone()),
            Some(WebGpu::Adapter { name, software }) => {
                let mut device = Device::new("burn", name, "burn");
                (device.detail, device.software) = ("WebGPU".into(), *software);
                Ok(in_browser(BrowserEngine::Burn, device, if *software { "cpu" } else { "gpu" }))
            }
        }
    }

    fn agent_problem(&self) -> Option<String> {
        Some(match &self.agent {
            AgentStatus::Connected => return None,
            AgentStatus::Absent => {
                "No agent. For native speed, run digit-derby serve and open the link that it prints.".into()
            }
            AgentStatus::Connecting => "Connecting to the agent…".into(),
            AgentStatus::Unreachable => {
                "The agent is out of reach. Start it again, and this page will reconnect.".into()
            }
            AgentStatus::Refused(message) => message.clone(),
        })
    }

    fn missing(&self, lane: &str) -> String {
        let problem = self.agent_problem().filter(|_| lane.starts_with("agent/"));
        problem.unwrap_or_else(|| "The link names this lane, but there is no such device here. Untick it.".into())
    }
}

fn in_browser(engine: BrowserEngine, mut device: Device, hardware: &str) -> Venue {
    (device.host, device.hardware) = (THIS_MACHINE.into(), hardware.into());
    Venue { place: Place::Browser(engine), device, processor: format!("{THIS_MACHINE}/{hardware}") }
}
