//! What a child has printed beside its frames, cut to a size that fits a message.

const HEAD_BYTES: usize = 600;
const TAIL_BYTES: usize = 1000;

/// A log keeps both ends of a child's output, since Rust gives the cause of a crash first and Python gives it last.
#[derive(Clone, Debug, Default)]
pub struct Log {
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Log {
    /// Returns the start of the child's standard error.
    pub fn head(&self) -> String {
        String::from_utf8_lossy(&self.head).trim().to_owned()
    }

    /// Returns the end of what the child has printed, on standard error or between its frames.
    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.tail).trim().to_owned()
    }

    pub(crate) fn push_stderr(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
        self.push_noise(bytes);
    }

    pub(crate) fn push_noise(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }
}
