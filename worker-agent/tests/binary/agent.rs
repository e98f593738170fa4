//! Starts `digit-derby serve`, and talks to it.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use tungstenite::{Message, WebSocket};

use crate::derby;

/// Only a hung test takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Agent {
    pub process: Child,
    pub address: String,
    pub token: String,
    _state: Option<TempDir>,
}

impl Agent {
    pub(crate) fn start() -> Self {
        let state = tempdir().unwrap();
        let mut agent = Self::start_in(state.path());
        agent._state = Some(state);
        agent
    }

    pub(crate) fn start_in(state: &Path) -> Self {
        let mut command = derby();
        command.args(["serve", "--port", "0", "--state-dir"]).arg(state).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut agent =
            Self { process: command.spawn().unwrap(), address: String::new(), token: String::new(), _state: None };
        let link = BufReader::new(agent.process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, token) = link.strip_prefix("http://").unwrap().split_once("/#token=").unwrap();
        (agent.address, agent.token) = (address.into(), token.into());
        agent
    }

    /// A socket on which nothing has been said.
    pub(crate) fn dial(&self) -> Client {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Client(tungstenite::client(format!("ws://{}/ws", self.address), stream).unwrap().0)
    }

    pub(crate) fn connect(&self) -> Client {
        let mut client = self.dial();
        client.send(json!({"type": "hello", "version": 1, "token": self.token, "client": "test"}));
        assert_eq!(client.reply()["type"], "welcome");
        client
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) struct Client(pub WebSocket<TcpStream>);

impl Client {
    pub(crate) fn send(&mut self, request: impl ToString) {
        self.0.send(Message::text(request.to_string())).unwrap();
    }

    /// Skips heartbeats. `null` once the agent has closed the socket.
    pub(crate) fn reply(&mut self) -> Value {
        let began = Instant::now();
        while let Message::Text(text) = self.0.read().unwrap() {
            let reply: Value = serde_json::from_str(&text).unwrap();
            if reply["type"] != "heartbeat" {
                return reply;
            }
            assert!(began.elapsed() < PATIENCE, "the agent sends only heartbeats");
        }
        Value::Null
    }

    pub(crate) fn start(&mut self, run: &str, spec: Value) {
        self.send(json!({"type": "submit", "run": run, "device": "cpu", "spec": spec}));
        self.send(json!({"type": "subscribe", "run": run, "from": 0}));
    }

    /// The events up to and with the first of this type.
    pub(crate) fn events_until(&mut self, kind: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|event| event["type"] != kind) {
            let reply = self.reply();
            assert_eq!(reply["type"], "event", "{reply}");
            events.push(reply["event"].clone());
        }
        events
    }
}
