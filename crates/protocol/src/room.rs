//! A workshop's room: what the teacher and the participants ask of it, and what they see.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::EventKind;
use crate::wire::Refusal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// From the teacher: set everyone's page up.
    Send(Assignment),
    /// From the teacher: start a race on every laptop, and on these devices of the agent.
    Race {
        spec: Value,
        devices: Vec<String>,
    },
    StopRace,
    /// Takes the latest race off every screen, which also stops it, or shows it again. The export keeps it.
    ShowRace {
        shown: bool,
    },
    Challenge(Challenge),
    /// Keeps a member out, and hides their results.
    Remove {
        member: String,
    },
    /// Gives a removed member their place and their results back.
    Restore {
        member: String,
    },
    /// How long each remote run of a member, or of everyone, may take. 0 allows none.
    Cap {
        member: Option<String>,
        seconds: u32,
    },
    /// Cancels the remote runs of a member, or of all.
    StopRuns {
        member: Option<String>,
    },
    /// Which of the machine's addresses the invitation has.
    Address {
        address: String,
    },
    NewCode,
    Export,
    /// From a participant: what they train on.
    Hardware {
        hardware: String,
    },
    /// From a participant: how one of their browser's lanes stands in the race of this number.
    Progress {
        race: usize,
        standing: Standing,
    },
    /// From a participant: a run of theirs on the agent, for the leaderboard.
    EnterRun {
        run: String,
    },
    /// From a participant: a browser's run, with the digest of its final weights.
    EnterWeights {
        spec: Value,
        weights: String,
        lane: String,
        seconds: f64,
    },
    #[serde(other)]
    Unknown,
}

/// To every order but `hardware` and `progress`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    pub refusal: Option<Refusal>,
    /// For the user.
    pub message: Option<String>,
    /// To `export`.
    pub csv: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Assignment {
    /// The agent gives each a new one, so that a page takes each up once.
    pub number: usize,
    /// Its ID.
    pub lesson: Option<String>,
    pub spec: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ranking {
    #[default]
    Accuracy,
    /// The time of a run whose final weights reach the target.
    Time,
}

/// The leaderboard's rules.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Challenge {
    pub by: Ranking,
    /// The most parameters.
    pub budget: u64,
    pub target: f64,
}

impl Default for Challenge {
    fn default() -> Self {
        Self { by: Ranking::Accuracy, budget: 100_000, target: 0.95 }
    }
}

impl Challenge {
    /// Says in a few words which rule an entry misses, if any.
    pub fn missed_by(self, entry: &Entry) -> Option<&'static str> {
        if entry.parameters > self.budget {
            Some("over the budget")
        } else if self.by == Ranking::Time && entry.accuracy < self.target {
            Some("below the target")
        } else {
            None
        }
    }
}

/// A net on the leaderboard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Entry {
    pub rank: Option<usize>,
    pub member: String,
    pub nickname: String,
    pub lane: String,
    pub parameters: u64,
    /// On all of MNIST's test images, as the agent found it.
    pub accuracy: f64,
    /// Training plus evaluation.
    pub seconds: f64,
    /// The time is a browser's word, and not the agent's own measurement.
    pub is_reported: bool,
}

/// One lane in a room's race.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Standing {
    pub rank: Option<usize>,
    /// `None` for the agent's own lanes. The others' figures are as their browsers report them.
    pub member: Option<String>,
    /// The member's nickname, or the machine's name.
    pub name: String,
    pub lane: String,
    pub hardware: String,
    /// `waiting`, `running`, `away`, or the closing event's type.
    pub state: String,
    pub steps: usize,
    pub samples: u64,
    pub train_seconds: f64,
    pub eval_seconds: f64,
    pub accuracy: Option<f64>,
    pub slept: bool,
}

impl Standing {
    pub fn new(lane: impl Into<String>) -> Self {
        Self { lane: lane.into(), state: "waiting".into(), ..Self::default() }
    }

    pub fn apply(&mut self, event: &EventKind) {
        match event {
            EventKind::Started(started) => {
                let kind = if started.device.software { " (software GPU)" } else { "" };
                (self.state, self.hardware) = ("running".into(), format!("{}{kind}", started.device.name));
            }
            EventKind::Progress(progress) => {
                self.steps = progress.first_step.saturating_add(progress.losses.len());
                (self.samples, self.train_seconds) = (progress.samples, progress.train_seconds);
            }
            EventKind::Evaluated(at) => (self.accuracy, self.eval_seconds) = (Some(at.accuracy()), at.eval_seconds),
            EventKind::Slept(_) => self.slept = true,
            _ => {}
        }
        if let Some(closing) = event.closing_type() {
            self.state = closing.into();
        }
    }

    pub fn has_ended(&self) -> bool {
        !matches!(&*self.state, "waiting" | "running" | "away")
    }

    /// The race clock.
    pub fn seconds(&self) -> f64 {
        self.train_seconds + self.eval_seconds
    }

    pub fn images_per_second(&self) -> Option<f64> {
        (self.train_seconds > 0.0).then(|| self.samples as f64 / self.train_seconds)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RoomRace {
    pub number: usize,
    pub spec: Value,
    pub total_steps: usize,
    /// It was called a moment ago, so a page that hears of it starts by itself.
    pub is_starting: bool,
    pub is_stopped: bool,
    /// How many lanes it has.
    pub lanes: usize,
    /// The best first. A participant gets only their own.
    pub standings: Vec<Standing>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Member {
    pub id: String,
    pub nickname: String,
    pub hardware: String,
    pub is_present: bool,
    /// The seconds that each of their remote runs may take.
    pub cap: u32,
    /// Unfinished, on the agent.
    pub runs: usize,
}

/// What only the teacher sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Desk {
    pub code: String,
    /// The one to type.
    pub address: String,
    /// Each of the machine's, with its network interface.
    pub addresses: Vec<(String, String)>,
    /// The QR code of the address with the code: rows of `0` for light and `1` for dark.
    pub qr: Vec<String>,
    /// The latest other machine that has loaded the page.
    pub visitor: Option<String>,
    pub members: Vec<Member>,
    /// Those whom the teacher has removed, and can restore.
    pub removed: Vec<Member>,
    /// There is a latest race, but the teacher has put it away.
    pub has_hidden_race: bool,
    /// For a member who has none of their own.
    pub cap: u32,
    /// Why the room cannot be saved.
    pub trouble: Option<String>,
}

/// The room, as one client may see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Room {
    pub assignment: Option<Assignment>,
    pub race: Option<RoomRace>,
    pub challenge: Challenge,
    /// Each member's best entry that meets the challenge, the best first. A participant gets the first ten, and their own.
    pub board: Vec<Entry>,
    /// The latest entry of each member whose entries all miss the challenge. A participant gets only their own.
    pub unranked: Vec<Entry>,
    /// For a participant.
    pub me: Option<Member>,
    /// For the teacher.
    pub desk: Option<Desk>,
}
