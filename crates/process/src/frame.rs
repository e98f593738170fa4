//! One message between two processes: a marked line of JSON, then as many bytes as its `bytes` says.
//!
//! The mark tells a frame from whatever a driver or a wrapper script prints on the same stream.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const MARK: &[u8] = b"@derby ";

/// This is longer than any header. It bounds the memory that a stream without line ends can take.
const LONGEST_LINE: u64 = 4 << 20;

/// A frame is a JSON object as its header, and any bytes as its payload. The header's `op` says what the frame is.
#[derive(Debug, PartialEq)]
pub struct Frame {
    header: Value,
    payload: Vec<u8>,
}

impl From<Value> for Frame {
    fn from(header: Value) -> Self {
        Self { header, payload: Vec::new() }
    }
}

impl Frame {
    /// Makes a frame that carries `payload`, and adds its length to `header`.
    pub fn with_payload(mut header: Value, payload: Vec<u8>) -> Self {
        header["bytes"] = payload.len().into();
        Self { header, payload }
    }

    /// Makes a frame whose payload is `body` as JSON. Unlike a header, a payload can have any length.
    pub fn encode(op: &str, body: &impl Serialize) -> io::Result<Self> {
        Ok(Self::with_payload(json!({"op": op}), serde_json::to_vec(body)?))
    }

    /// Reads the payload of a frame that [`encode`](Self::encode) has made.
    pub fn decode<T: DeserializeOwned>(&self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.payload)?)
    }

    /// Tells whether the header's `op` is the given one.
    pub fn is(&self, op: &str) -> bool {
        self.header["op"] == op
    }

    /// Returns the JSON object at the frame's start.
    pub fn header(&self) -> &Value {
        &self.header
    }

    /// Returns the bytes after the header.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// Takes the bytes after the header, without a copy.
    pub fn into_payload(self) -> Vec<u8> {
        self.payload
    }

    /// Writes the frame, and flushes `writer`.
    pub fn write(&self, writer: &mut impl Write) -> io::Result<()> {
        writer.write_all(&[MARK, self.header.to_string().as_bytes(), b"\n"].concat())?;
        writer.write_all(&self.payload)?;
        writer.flush()
    }

    /// Reads the next frame. Lines that are no frame, such as a container's greeting, go to `on_noise`.
    pub fn read(reader: &mut impl BufRead, mut on_noise: impl FnMut(&[u8])) -> io::Result<Self> {
        loop {
            let mut line = Vec::new();
            if reader.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let Some(Ok(header @ Value::Object(_))) = line.strip_prefix(MARK).map(serde_json::from_slice) else {
                if line != b"\n" {
                    on_noise(&line);
                }
                continue;
            };
            let length = header["bytes"].as_u64().unwrap_or_default();
            // A buffer that grew by doubling could take twice the size of a whole data set.
            let mut payload = Vec::new();
            payload.try_reserve_exact(length.try_into().unwrap_or(usize::MAX))?;
            if (reader.take(length).read_to_end(&mut payload)? as u64) < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            return Ok(Self { header, payload });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_set_aside_and_a_cut_payload_is_an_error() {
        let frame = Frame::with_payload(json!({"op": "train"}), b"\n@derby {}\n".to_vec());
        let mut stream = b"Welcome \xff\n@derby [\n\n".to_vec();
        let mut noise = Vec::new();
        frame.write(&mut stream).unwrap();
        assert_eq!(Frame::read(&mut &stream[..], |line| noise.extend_from_slice(line)).unwrap(), frame);
        assert_eq!(noise, b"Welcome \xff\n@derby [\n");
        assert!(Frame::read(&mut &stream[..stream.len() - 1], |_| {}).is_err());
    }

    #[test]
    fn a_length_that_no_memory_holds_is_an_error() {
        let stream = format!("@derby {}\n", json!({"bytes": u64::MAX}));
        assert_eq!(Frame::read(&mut stream.as_bytes(), |_| {}).unwrap_err().kind(), io::ErrorKind::OutOfMemory);
    }
}
