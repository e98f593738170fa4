//! What the page knows about the browser that it runs in.

use derby_protocol::catalogue::Catalogue;
use serde::Deserialize;

#[derive(Default)]
pub(crate) struct Browser {
    /// The page's own address, up to its final `/`.
    pub address: String,
    pub host: Host,
    pub has_simd: bool,
    /// Whether `browser/cpu` is the build with the fused multiply-add.
    pub has_relaxed_simd: bool,
    /// Whether the page is a secure context, which alone may ask for a GPU.
    pub is_secure: bool,
    /// A description such as `8 cores, Firefox on Linux`.
    pub computer: String,
    /// The threads that its computer runs at once, or 0 if the browser does not tell.
    pub cores: usize,
    /// The browser's GPU, or `None` until it has answered.
    pub webgpu: Option<WebGpu>,
}

impl Browser {
    pub(crate) fn origin(&self) -> String {
        self.address.split('/').take(3).collect::<Vec<_>>().join("/")
    }
}

/// What `web/js/webgpu.js` found.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum WebGpu {
    Adapter {
        name: String,
        software: bool,
        timestamps: bool,
        #[serde(default)]
        limits: GpuLimits,
    },
    Missing {
        problem: String,
    },
}

/// What the browser tells of the room for a GPU's work. None tells the size of a card's own memory.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct GpuLimits {
    /// The largest buffer that a kernel can bind.
    pub buffer_bytes: Option<u64>,
    /// The computer's memory, rounded and perhaps capped. Only Chromium tells it.
    pub host_bytes: Option<u64>,
}

/// What has served the page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Host {
    #[default]
    Site,
    Agent,
    Workshop,
}

impl Host {
    pub(crate) fn of(catalogue: &Catalogue) -> Self {
        match catalogue {
            Catalogue { workshop: true, .. } => Self::Workshop,
            Catalogue { agent: true, .. } => Self::Agent,
            _ => Self::Site,
        }
    }
}
