//! What the page knows about one agent, and what to tell the user when it is out of reach.

use derby_protocol::wire::{RunSummary, Welcome};
use derby_protocol::{AgentLink, Device};
use serde::Deserialize;

use crate::shell::Effect;

/// The name of the agent that served the page.
pub(crate) const HOME: &str = "agent";

/// Why a connection failed, as `web/js/diagnose.js` found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Unreachable,
    MixedContent,
    /// The browser makes no exception for this computer's own addresses.
    StrictMixedContent,
    Certificate,
    CertificateOrUnreachable,
    LocalNetwork,
    OriginRefused,
    HostRefused,
    NoSocket,
    NoAgent,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Connection {
    Connecting,
    Connected,
    Failed(Cause),
    /// The agent itself has refused the page, in these words.
    Refused(String),
}

pub(crate) struct Agent {
    pub link: AgentLink,
    /// Its name, which is empty until the agent has told its machine's.
    pub name: String,
    pub connection: Connection,
    /// Its latest welcome, which is kept while it is out of reach.
    pub welcome: Welcome,
    /// Its latest runs, newest first.
    pub runs: Vec<RunSummary>,
    /// The runs to cancel when it is back.
    pub(super) abandoned: Vec<String>,
    /// The fraction sent, while a blob is on its way there.
    pub upload: Option<f64>,
}

impl Agent {
    pub(crate) fn new(link: AgentLink, name: String) -> Self {
        Self {
            link,
            name,
            connection: Connection::Connecting,
            welcome: Welcome::default(),
            runs: Vec::new(),
            abandoned: Vec::new(),
            upload: None,
        }
    }

    /// Returns the effect that stores its link and name.
    pub(super) fn store(&self) -> Effect {
        Effect::StoreAgent(self.link.clone(), self.name.clone())
    }

    pub(crate) fn label(&self) -> &str {
        if self.name.is_empty() { self.link.authority() } else { &self.name }
    }

    /// Returns the name of a device's lane. A node that has joined the page's own agent goes by its host's name alone.
    pub(crate) fn lane_name(&self, device: &str) -> String {
        if self.name == HOME && device.contains('/') { device.to_owned() } else { format!("{}/{device}", self.label()) }
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.welcome.status.devices
    }

    /// Says why the agent is not connected, and what to do about it. `origin` is the page's.
    pub(crate) fn problem(&self, origin: &str) -> Option<String> {
        let address = &self.link.address;
        Some(match &self.connection {
            Connection::Connected => return None,
            Connection::Connecting => "Connecting…".into(),
            Connection::Refused(message) => message.clone(),
            Connection::Failed(Cause::Unreachable) => {
                "The agent is unreachable. Check that it is running, and its --bind, firewall or tunnel. This page keeps trying.".into()
            }
            Connection::Failed(Cause::MixedContent) => {
                "Mixed content: an https page may not connect to plain http. Start the agent with --tls, or reach it through ssh -L.".into()
            }
            Connection::Failed(Cause::StrictMixedContent) => {
                "Mixed content: this browser lets no https page connect to plain http, even on this computer. Start the agent with --tls, or open the agent's own link.".into()
            }
            Connection::Failed(Cause::Certificate) => {
                format!("The browser does not trust the agent's certificate. Open {address} once and accept it, or give the agent a --cert.")
            }
            Connection::Failed(Cause::CertificateOrUnreachable) => {
                format!("The agent is unreachable, or its certificate is not trusted. Open {address} to see which, and accept the certificate there.")
            }
            Connection::Failed(Cause::LocalNetwork) => {
                "The browser's local-network permission is denied. Allow it in this site's settings, or open the agent's own link.".into()
            }
            Connection::Failed(Cause::OriginRefused) => format!("The agent does not admit this page. Start it with --allow-origin {origin}"),
            Connection::Failed(Cause::HostRefused) => format!("The agent does not know itself by this name. Start it with --public-url {address}"),
            Connection::Failed(Cause::NoSocket) => {
                "The agent answers, but its WebSocket does not open. Have any proxy pass on the Upgrade header.".into()
            }
            Connection::Failed(Cause::NoAgent) => {
                "A server answers there, but the agent is unreachable through it. Check the link's path, http or https, and any proxy.".into()
            }
        })
    }
}
