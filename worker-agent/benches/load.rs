//! One agent under load, on loopback: 200 clients watch every run, while 40 others submit one each at once.
//!
//! An event's delay runs from the training process's own time stamp to its arrival, so it includes the
//! write to disk. Memory is the agent's resident set after each round, which only Linux reports here.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use derby_protocol::wire::{Hello, Reply, Request};
use derby_protocol::{AgentLink, EventKind};
use derby_spec::presets;
use futures_util::future::try_join_all;
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

const WATCHERS: usize = 200;
const SUBMITTERS: usize = 40;
const ROUNDS: usize = 5;
const LONGEST_ROUND: Duration = Duration::from_mins(10);

struct Client(WebSocketStream<TcpStream>);

impl Client {
    async fn connect(link: &AgentLink, identity: String) -> Result<Self> {
        let stream = TcpStream::connect(link.authority()).await?;
        let config = WebSocketConfig::default().read_buffer_size(4096);
        stream.set_nodelay(true)?;
        let mut client =
            Self(tokio_tungstenite::client_async_with_config(link.socket_url(), stream, Some(config)).await?.0);
        client.send([Request::Hello(Hello::new(&link.token, identity))]).await?;
        Ok(client)
    }

    async fn send(&mut self, requests: impl IntoIterator<Item = Request>) -> Result<()> {
        for request in requests {
            self.0.feed(Message::text(serde_json::to_string(&request)?)).await?;
        }
        Ok(self.0.flush().await?)
    }

    async fn receive(&mut self) -> Result<Reply> {
        match serde_json::from_str(self.0.next().await.context("the agent closed the socket")??.to_text()?)? {
            Reply::Refused(refusal) => bail!(refusal),
            reply => Ok(reply),
        }
    }

    async fn submit(mut self, run: &str) -> Result<()> {
        let lenet = presets::find("lenet").context("a preset is missing")?.spec();
        let mut spec = lenet.with_limits(NonZeroUsize::new(16_000), NonZeroUsize::new(1000)).to_value();
        spec["epochs"] = 1.into();
        self.send([Request::submit(run, "cpu", spec)]).await?;
        while !matches!(self.receive().await?, Reply::Accepted { .. }) {}
        Ok(())
    }

    /// Checks that each run finishes with every event once, and returns the delays of `progress` events.
    async fn watch(&mut self, runs: &[String]) -> Result<Vec<f64>> {
        self.send(runs.iter().map(|run| Request::subscribe(run, 0))).await?;
        let (mut expected, mut delays): (HashMap<_, _>, _) =
            (runs.iter().map(|run| (run.clone(), 0)).collect(), Vec::new());
        while !expected.is_empty() {
            let Reply::Event { run, event, .. } = self.receive().await? else { continue };
            ensure!(
                expected.insert(run.clone(), event.seq + 1) == Some(event.seq),
                "run {run} lost or doubled an event"
            );
            match event.kind {
                EventKind::Progress(progress) => {
                    delays.push(SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64() - progress.time)
                }
                EventKind::Finished(_) => drop(expected.remove(&run)),
                other => ensure!(!other.is_closing(), "run {run} ended with {other:?}"),
            }
        }
        Ok(delays)
    }
}

fn resident_megabytes(process: Option<u32>) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process?)).ok()?;
    Some(status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let state = tempfile::tempdir()?;
    let mut serve = Command::new(env!("CARGO_BIN_EXE_digit-derby"));
    serve.args(["serve", "--port", "0", "--state-dir"]).arg(state.path()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut agent = serve.kill_on_drop(true).spawn()?;
    let line = BufReader::new(agent.stdout.take().context("no pipe")?).lines().next_line().await?;
    let link: AgentLink = line.context("the agent did not start")?.parse()?;
    let mut watchers =
        try_join_all((0..WATCHERS).map(|number| Client::connect(&link, format!("watcher-{number}")))).await?;

    println!("{WATCHERS} clients watching, and {SUBMITTERS} submitting at once in each round\n");
    println!(
        "| Round | Finished | Seconds | Deliveries | Median | 99th percentile | Worst | Memory |\n{}|",
        "| --- ".repeat(8)
    );
    for round in 1..=ROUNDS {
        let runs: Vec<_> = (0..SUBMITTERS).map(|number| format!("round-{round}-{number}")).collect();
        let submitters = try_join_all(runs.iter().map(|run| Client::connect(&link, run.clone()))).await?;
        let began = Instant::now();
        try_join_all(submitters.into_iter().zip(&runs).map(|(submitter, run)| submitter.submit(run))).await?;
        let watching = try_join_all(watchers.iter_mut().map(|watcher| watcher.watch(&runs)));
        let mut delays = tokio::time::timeout(LONGEST_ROUND, watching).await??.concat();
        delays.sort_by(f64::total_cmp);
        let [median, high, worst] = [50, 99, 100].map(|percent| 1000.0 * delays[(delays.len() - 1) * percent / 100]);
        let memory = resident_megabytes(agent.id()).map_or("-".into(), |megabytes| format!("{megabytes:.1} MB"));
        let seconds = began.elapsed().as_secs_f64();
        let count = delays.len();
        println!(
            "| {round} | {SUBMITTERS} | {seconds:.1} | {count} | {median:.0} ms | {high:.0} ms | {worst:.0} ms | {memory} |"
        );
    }
    Ok(())
}
