//! One message to or from a rank: a marked line of JSON, then as many bytes as its `bytes` says.
//!
//! `python/derby_torch/serve.py` lists the requests.

use std::io::{self, BufRead, Read, Write};

use derby_training::EngineError;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MARK: &[u8] = b"@derby ";

/// Longer than any header. It bounds what a stream without line ends can take.
const LONGEST_LINE: u64 = 4 << 20;

#[derive(Debug, PartialEq)]
pub(crate) struct Frame {
    pub header: Value,
    pub payload: Vec<u8>,
}

impl From<Value> for Frame {
    fn from(header: Value) -> Self {
        Self { header, payload: Vec::new() }
    }
}

impl Frame {
    pub(crate) fn with_payload(mut header: Value, payload: Vec<u8>) -> Self {
        header["bytes"] = payload.len().into();
        Self { header, payload }
    }

    pub(crate) fn is(&self, op: &str) -> bool {
        self.header["op"] == op
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, EngineError> {
        T::deserialize(&self.header).map_err(|error| EngineError::new(format!("A rank sent a broken reply: {error}.")))
    }

    pub(crate) fn floats(&self) -> impl ExactSizeIterator<Item = f32> {
        self.payload.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
    }

    pub(crate) fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        stream.write_all(&[MARK, self.header.to_string().as_bytes(), b"\n"].concat())?;
        stream.write_all(&self.payload)?;
        stream.flush()
    }

    /// Lines that are no frame, such as a container's greeting, go to `noise`.
    pub(crate) fn read(stream: &mut impl BufRead, mut noise: impl FnMut(&[u8])) -> io::Result<Self> {
        loop {
            let mut line = Vec::new();
            if stream.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let Some(Ok(header @ Value::Object(_))) = line.strip_prefix(MARK).map(serde_json::from_slice) else {
                if line != b"\n" {
                    noise(&line);
                }
                continue;
            };
            let (mut payload, length) = (Vec::new(), header["bytes"].as_u64().unwrap_or_default());
            if (stream.take(length).read_to_end(&mut payload)? as u64) < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            return Ok(Self { header, payload });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn noise_is_set_aside_and_a_cut_payload_is_an_error() {
        let frame = Frame::with_payload(json!({"op": "train"}), b"\n@derby {}\n".to_vec());
        let (mut stream, mut noise) = (b"Welcome \xff\n@derby [\n\n".to_vec(), Vec::new());
        frame.write(&mut stream).unwrap();
        assert_eq!(Frame::read(&mut &stream[..], |line| noise.extend_from_slice(line)).unwrap(), frame);
        assert_eq!(noise, b"Welcome \xff\n@derby [\n");
        assert!(Frame::read(&mut &stream[..stream.len() - 1], |_| {}).is_err());
    }
}
