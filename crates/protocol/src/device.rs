use serde::{Deserialize, Serialize};

/// Hardware, and the engine that drives it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    /// What selects it on its host, such as `cpu`; or `HOST/cpu` for that of a node that has joined an agent.
    pub id: String,
    /// The hardware's own name.
    pub name: String,
    pub engine: String,
    /// How the engine uses the hardware, such as `AVX2, 2 threads`.
    pub detail: String,
    /// Equal for the devices of one agent's machine, or of one browser.
    pub host: String,
    /// Equal for those of a host's devices that compete for one processor.
    pub hardware: String,
    /// A GPU that the CPU emulates.
    pub software: bool,
}

impl Device {
    pub fn new(id: impl Into<String>, name: impl Into<String>, engine: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), engine: engine.into(), ..Self::default() }
    }

    /// Equal for devices that compete, whichever engines drive them.
    pub fn processor(&self) -> String {
        format!("{}/{}", self.host, self.hardware)
    }
}
