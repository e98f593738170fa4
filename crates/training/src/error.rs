/// An `EngineError` describes a device's failure, in words for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct EngineError {
    message: String,
    is_lack_of_memory: bool,
}

impl EngineError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_lack_of_memory: false }
    }

    pub(crate) fn lack_of_memory(message: String) -> Self {
        Self { message, is_lack_of_memory: true }
    }

    /// Says whether [`check_memory`](crate::check_memory) refused the run.
    #[doc(hidden)]
    pub fn is_lack_of_memory(&self) -> bool {
        self.is_lack_of_memory
    }
}
