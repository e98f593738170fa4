//! The lanes that a race could have, and why some cannot run.

use derby_protocol::Device;
use derby_protocol::catalogue::Recording;
use derby_protocol::wire::{Queue, Role};
use serde::{Deserialize, Serialize};

use super::agent::{Agent, Contact, HOME};

/// The lane that plays a recording.
const RECORDING: &str = "recording";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BrowserEngine {
    Cpu,
    Gpu,
    Burn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Browser(BrowserEngine),
    /// With its address.
    Agent(String),
    /// With its file.
    Recording(String),
}

/// What `web/js/webgpu.js` found.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum WebGpu {
    Adapter { name: String, software: bool, timestamps: bool },
    Missing { problem: String },
}

/// What has served the page.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Host {
    #[default]
    Site,
    Agent,
    Workshop,
}

/// What is known about the browser and the agents.
#[derive(Default)]
pub(crate) struct Hardware {
    /// The page's own, up to its final `/`.
    pub address: String,
    pub host: Host,
    pub has_simd: bool,
    /// The page may ask for a GPU.
    pub is_secure: bool,
    /// Such as `8 cores, Firefox on Linux`.
    pub computer: String,
    /// Where the site has recordings: that of the present spec, if there is one.
    pub recording: Option<Option<Recording>>,
    /// `None` until the browser has answered.
    pub webgpu: Option<WebGpu>,
    pub agents: Vec<Agent>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Offer {
    /// Such as `browser/cpu`.
    pub lane: String,
    /// Its place among all offers, which picks its colour.
    pub index: usize,
    /// Or why the lane cannot run.
    pub venue: Result<Venue, String>,
    pub queue: Option<Queue>,
}

impl Offer {
    pub(crate) fn is_recording(&self) -> bool {
        self.lane.starts_with(RECORDING)
    }

    /// Its device's ID, if it is this agent's.
    pub(crate) fn device_on(self, agent: &str) -> Option<String> {
        self.venue.ok().filter(|venue| venue.place == Place::Agent(agent.into())).map(|venue| venue.device.id)
    }

    /// Burn and PyTorch on a CPU are second opinions, and a team would wait for its own members.
    pub(crate) fn is_ticked_by_default(&self) -> bool {
        self.venue.as_ref().is_ok_and(|Venue { device, .. }| {
            !device.software && device.engine != "burn" && !device.id.contains("torch-cpu") && !device.id.contains('+')
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Venue {
    pub place: Place,
    pub device: Device,
    /// The device is in the browser's machine, or may be.
    pub is_here: bool,
}

impl Venue {
    pub(crate) fn on(agent: &Agent, device: Device) -> Self {
        let is_here = agent.welcome.same_machine && device.host == agent.welcome.host;
        Self { place: Place::Agent(agent.link.address.clone()), device, is_here }
    }

    /// Whether the page must keep the two apart. An agent does so itself for its own lanes, even with the page closed.
    pub(crate) fn competes_with(&self, other: &Self) -> bool {
        match (&self.place, &other.place) {
            (Place::Agent(ours), Place::Agent(theirs)) => ours != theirs && self.device.competes_with(&other.device),
            // A browser does not say which card it uses, so it may be any of its machine's.
            _ => self.is_here && other.is_here && (self.device.hardware == "cpu") == (other.device.hardware == "cpu"),
        }
    }
}

impl Hardware {
    pub(crate) fn is_known(&self) -> bool {
        self.webgpu.is_some() && self.agents.iter().all(|agent| agent.contact != Contact::Connecting)
    }

    pub(crate) fn origin(&self) -> String {
        self.address.split('/').take(3).collect::<Vec<_>>().join("/")
    }

    pub(crate) fn agent(&self, address: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.link.address == address)
    }

    /// Why a lane could not run, in words that stay true when its agent is back.
    pub(super) fn in_hindsight(&self, problem: String) -> String {
        if self.agents.iter().any(|agent| agent.problem(&self.origin()).as_ref() == Some(&problem)) {
            return "The page had no connection to its agent when the race began.".into();
        }
        problem
    }

    pub(crate) fn agent_mut(&mut self, address: &str) -> Option<&mut Agent> {
        self.agents.iter_mut().find(|agent| agent.link.address == address)
    }

    /// The browser's lanes, the agents', and then those of `named` that nothing offers.
    pub(crate) fn offers(&self, named: &[String]) -> Vec<Offer> {
        let mut offers: Vec<Offer> = Vec::new();
        let mut offer = |lane: String, venue, queue| {
            if offers.iter().all(|offer| offer.lane != lane) {
                offers.push(Offer { lane, index: offers.len(), venue, queue });
            }
        };
        offer("browser/cpu".into(), self.browser_cpu(), None);
        offer("browser/gpu".into(), self.browser_gpu(BrowserEngine::Gpu), None);
        offer("browser/burn".into(), self.browser_gpu(BrowserEngine::Burn), None);
        for agent in &self.agents {
            for (index, device) in agent.devices().iter().enumerate() {
                let venue = agent.problem(&self.origin()).map_or_else(|| Ok(Venue::on(agent, device.clone())), Err);
                offer(agent.lane_name(&device.id), venue, agent.welcome.status.queues.get(index).copied());
            }
        }
        if let Some(recording) = &self.recording {
            let venue = recording.clone().map(|found| Venue {
                place: Place::Recording(found.url),
                device: found.device,
                is_here: false,
            });
            let problem = "This site has no recording of this spec. The presets on a subset have one.";
            offer(RECORDING.into(), venue.ok_or_else(|| problem.into()), None);
        }
        // Shows a visitor what an agent would add.
        let placeholder = self.agents.iter().all(|agent| agent.welcome.version == 0).then(|| format!("{HOME}/cpu"));
        for lane in placeholder.iter().chain(named) {
            offer(lane.clone(), self.team(lane).ok_or_else(|| self.missing(lane)), None);
        }
        offers
    }

    fn browser_cpu(&self) -> Result<Venue, String> {
        if !self.has_simd {
            return Err("This browser is too old for WebAssembly SIMD. Update it to train here.".into());
        }
        let mut device = Device::new("cpu", "This computer's CPU", "derby-cpu");
        device.detail = "wasm SIMD128, 1 thread".into();
        Ok(in_browser(BrowserEngine::Cpu, device, "cpu"))
    }

    fn browser_gpu(&self, engine: BrowserEngine) -> Result<Venue, String> {
        match &self.webgpu {
            None => Err("Looking for a GPU…".into()),
            Some(_) if !self.is_secure && self.agents.iter().any(|agent| agent.welcome.role == Role::Participant) => {
                Err("WebGPU needs a secure page. Press Use my GPU.".into())
            }
            Some(WebGpu::Missing { problem }) => Err(problem.clone()),
            Some(WebGpu::Adapter { timestamps: false, .. }) if engine == BrowserEngine::Burn => {
                Err("This WebGPU adapter lacks timestamp-query, which Burn needs to start. Use browser/gpu.".into())
            }
            Some(WebGpu::Adapter { name, software, .. }) => {
                let (id, driver) = if engine == BrowserEngine::Burn { ("burn", "burn") } else { ("gpu", "derby-gpu") };
                let mut device = Device::new(id, name, driver);
                (device.detail, device.software) = ("WebGPU".into(), *software);
                Ok(in_browser(engine, device, if *software { "cpu" } else { "gpu" }))
            }
        }
    }

    /// A lane such as `agent/cuda:0+2`, which an agent does not list but can put together.
    fn team(&self, lane: &str) -> Option<Venue> {
        self.agents.iter().filter(|agent| agent.contact == Contact::Connected).find_map(|agent| {
            let id = lane.strip_prefix(agent.label()).and_then(|rest| rest.strip_prefix('/'));
            let id = id.or((agent.name == HOME && lane.contains('/')).then_some(lane))?;
            Some(Venue::on(agent, Device::select(agent.devices(), id).ok()?))
        })
    }

    fn missing(&self, lane: &str) -> String {
        let owner = lane.split('/').next().unwrap_or_default();
        match self.agents.iter().find(|agent| agent.name == owner) {
            None if owner == HOME => match self.host {
                Host::Site => "No agent. For native speed, run digit-derby serve and open the link that it prints.",
                Host::Agent => "The agent is running, but this page lacks its token. Open the link that it printed, which digit-derby link prints again.",
                Host::Workshop => "Join the room to use its agent. Its teacher opens the link that the agent printed.",
            }
            .into(),
            agent => agent.and_then(|agent| agent.problem(&self.origin())).unwrap_or_else(|| {
                "No such device is on offer. Add its agent, let its node join, or untick it.".into()
            }),
        }
    }
}

fn in_browser(engine: BrowserEngine, mut device: Device, hardware: &str) -> Venue {
    (device.host, device.hardware) = ("browser".into(), hardware.into());
    Venue { place: Place::Browser(engine), device, is_here: true }
}
