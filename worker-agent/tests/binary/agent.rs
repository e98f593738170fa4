//! Starts `digit-derby serve`, and talks to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::iter::repeat_with;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use derby_protocol::AgentLink;
use derby_protocol::wire::{BlobPart, Request};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};
use tungstenite::{Error, Message, WebSocket};

use crate::{PATIENCE, derby};

/// Killed when the test ends.
pub(crate) struct Process(pub Child);

impl Process {
    pub(crate) fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }

    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        crate::wait_until("the process exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }

    /// Waits for its one child, and gives that one's ID.
    #[cfg(target_os = "linux")]
    pub(crate) fn only_child(&self) -> u32 {
        let child =
            || fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.0.id())).unwrap().trim().parse().ok();
        crate::wait_until("there is one child", || child().is_some());
        child().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn wait_until_gone(process: u32) {
    let is_there =
        || fs::read_to_string(format!("/proc/{process}/status")).is_ok_and(|status| !status.contains("zombie"));
    crate::wait_until("the process is gone", || !is_there());
}

/// The binary under a shell's limits, which its runs inherit.
#[cfg(target_os = "linux")]
pub(crate) fn under_limits(limits: &str) -> Command {
    let mut shell = Command::new("bash");
    shell.envs(crate::ENVIRONMENT).args(["-c", &format!("{limits}; exec \"$0\" \"$@\""), crate::BINARY]);
    shell
}

pub(crate) struct Agent {
    pub process: Process,
    pub link: AgentLink,
    pub folder: TempDir,
    pub options: Vec<String>,
}

impl Agent {
    pub(crate) fn start(options: &[&str]) -> Self {
        Self::start_in(tempdir().unwrap(), derby(), options)
    }

    /// `command` ends with the binary. The state goes to `state` in `folder`.
    pub(crate) fn start_in(folder: TempDir, command: Command, options: &[&str]) -> Self {
        let options: Vec<_> = options.iter().map(|option| option.to_string()).collect();
        let (process, link) = spawn(command, &folder, "0", &options);
        Self { process, link, folder, options }
    }

    /// After `kill -9`, on the same port.
    pub(crate) fn restart(&mut self) {
        self.restart_as(derby());
    }

    pub(crate) fn restart_as(&mut self, command: Command) {
        self.process.kill();
        let port = self.link.authority().rsplit(':').next().unwrap();
        (self.process, self.link) = spawn(command, &self.folder, port, &self.options);
    }

    pub(crate) fn state(&self, file: &str) -> PathBuf {
        self.folder.path().join("state/test-host").join(file)
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Another command on the same state.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = derby();
        command.current_dir(&self.folder).args(arguments).args(["--state-dir", "state"]);
        command
    }

    pub(crate) fn stored_events(&self, run: &str) -> Vec<Value> {
        crate::json_lines(&self.command(&["runs", "show", run, "--json"]).output().unwrap())
    }

    pub(crate) fn guest_token(&self) -> String {
        crate::expect_exit(&mut self.command(&["link", "--guest"]), 0).parse::<AgentLink>().unwrap().token
    }

    /// A socket on which nothing has been said.
    pub(crate) fn dial(&self) -> Client {
        let stream = TcpStream::connect(self.link.authority()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Client(tungstenite::client(self.link.socket_url(), stream).unwrap().0)
    }

    pub(crate) fn connect(&self) -> Client {
        self.connect_as("test", &self.link.token).0
    }

    pub(crate) fn connect_as(&self, identity: &str, token: &str) -> (Client, Value) {
        let mut client = self.dial();
        let welcome = client.ask(json!({"type": "hello", "version": 1, "token": token, "client": identity}));
        assert_eq!(welcome["type"], "welcome", "{welcome}");
        (client, welcome)
    }

    /// A node with the device `n/cpu`, which reports what the test tells it to.
    pub(crate) fn scripted_node(&self) -> Client {
        let mut node = self.dial();
        let join = json!({"name": "n", "devices": [{"id": "cpu", "host": "n", "hardware": "cpu"}]});
        let welcome =
            node.ask(json!({"type": "hello", "version": 1, "token": self.link.token, "client": "n", "join": join}));
        assert_eq!(welcome["type"], "welcome", "{welcome}");
        node
    }

    pub(crate) fn device_ids(&self) -> Vec<String> {
        let (_, welcome) = self.connect_as("test", &self.link.token);
        welcome["devices"].as_array().unwrap().iter().map(|device| device["id"].as_str().unwrap().into()).collect()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.process.kill();
        let log = self.log();
        assert!(std::thread::panicking() || !log.contains("panicked") && !log.contains(&self.link.token), "{log}");
    }
}

fn spawn(mut command: Command, folder: &TempDir, port: &str, options: &[String]) -> (Process, AgentLink) {
    let log = folder.path().join("log");
    command.current_dir(folder).args(["serve", "--port", port, "--state-dir", "state"]).args(options);
    command.stdout(Stdio::piped()).stderr(File::options().append(true).create(true).open(&log).unwrap());
    let mut process = Process(command.spawn().unwrap());
    let line = BufReader::new(process.0.stdout.take().unwrap()).lines().next();
    (process, line.unwrap_or_else(|| panic!("{}", fs::read_to_string(log).unwrap())).unwrap().parse().unwrap())
}

pub(crate) fn submission(run: &str, device: &str, spec: Value) -> Value {
    json!({"type": "submit", "run": run, "device": device, "spec": spec})
}

pub(crate) fn upload_part(blob: &[u8], part: usize) -> Value {
    let parts: Vec<_> = blob.chunks(BlobPart::BYTES).collect();
    json!(Request::Upload(BlobPart::new(&hex::encode(Sha256::digest(blob)), part, parts.len(), parts[part])))
}

pub(crate) struct Client(pub WebSocket<TcpStream>);

impl Client {
    pub(crate) fn send(&mut self, request: impl ToString) {
        self.0.send(Message::text(request.to_string())).unwrap();
    }

    /// Skips what the agent sends unasked. `null` once the socket has closed.
    pub(crate) fn reply(&mut self) -> Value {
        let began = Instant::now();
        // A read with a time limit is interrupted if the tests are suspended for a moment.
        let is_interrupted = |read: &_| matches!(read, Err(Error::Io(error)) if error.kind() == ErrorKind::Interrupted);
        while let Some(Ok(Message::Text(text))) = repeat_with(|| self.0.read()).find(|read| !is_interrupted(read)) {
            let reply: Value = serde_json::from_str(&text).unwrap();
            if reply["type"] != "heartbeat" && reply["type"] != "status" {
                return reply;
            }
            assert!(began.elapsed() < PATIENCE, "the agent sends only heartbeats");
        }
        Value::Null
    }

    pub(crate) fn ask(&mut self, request: Value) -> Value {
        self.send(request);
        self.reply()
    }

    #[track_caller]
    pub(crate) fn submit(&mut self, run: &str, device: &str, spec: Value) {
        assert_eq!(self.ask(submission(run, device, spec)), json!({"type": "accepted", "run": run}));
    }

    pub(crate) fn follow(&mut self, run: &str, from: usize) -> &mut Self {
        self.send(json!({"type": "subscribe", "run": run, "from": from}));
        self
    }

    pub(crate) fn start(&mut self, run: &str, spec: Value) -> &mut Self {
        self.submit(run, "cpu", spec);
        self.follow(run, 0)
    }

    /// Pauses, resumes, steps or stops a run, without waiting for the answer.
    pub(crate) fn control(&mut self, run: &str, order: &str) {
        self.send(json!({"type": "control", "run": run, "order": order}));
    }

    /// As a node: reports this many events of the size of an evaluation of 256 classes, and then `failed`.
    pub(crate) fn report_large_run(&mut self, run: &str, events: usize) {
        let filling = "0,".repeat(256 * 256);
        for seq in 0..=events {
            let (kind, message) = if seq < events { ("slept", &*filling) } else { ("failed", "That is all.") };
            let event = format!(r#"{{"seq": {seq}, "type": "{kind}", "message": "{message}"}}"#);
            self.send(format!(r#"{{"type": "report", "run": "{run}", "events": [{event}]}}"#));
        }
    }

    /// The events up to and with the first of this type.
    #[track_caller]
    pub(crate) fn events_until(&mut self, kind: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|event| event["type"] != kind) {
            let goes_on = |event: &Value| event["message"].is_null() || event["type"] == "slept";
            assert!(events.last().is_none_or(goes_on), "it ended: {:?}", events.last());
            let reply = self.reply();
            assert_eq!(reply["type"], "event", "{reply}");
            events.push(reply["event"].clone());
        }
        events
    }
}
