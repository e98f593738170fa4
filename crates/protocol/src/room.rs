//! A workshop's room: what the teacher and the participants ask of it, and what they see.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::refusal::Refusal;
use crate::{EventKind, Precision};

/// Asks a workshop's room for a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// The teacher sets everyone's page up.
    Send(Assignment),
    /// The teacher starts a race on every laptop, and on these devices of the agent.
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
    /// Sets how long each remote run of a member, or of everyone, may take. 0 allows none.
    Cap {
        member: Option<String>,
        seconds: u32,
    },
    /// Cancels the remote runs of a member, or of all.
    StopRuns {
        member: Option<String>,
    },
    /// Chooses which of the machine's addresses the invitation has.
    Address {
        address: String,
    },
    NewCode,
    Export,
    /// A participant says what they train on.
    Hardware {
        hardware: String,
    },
    /// A participant says how one of their browser's lanes stands in the race of this number.
    Progress {
        race: usize,
        standing: Standing,
    },
    /// A participant enters a run of theirs on the agent for the leaderboard.
    EnterRun {
        run: String,
    },
    /// A participant enters a browser's run, with the digest of its final weights.
    EnterWeights {
        spec: Value,
        weights: String,
        lane: String,
        seconds: f64,
    },
    /// A participant says how far they are with a lesson.
    #[doc(hidden)]
    Attempt(Attempt),
    /// The teacher chooses how much everyone sees of the class's guesses in the present lesson.
    #[doc(hidden)]
    Reveal {
        revealed: Revealed,
    },
    #[serde(other)]
    Unknown,
}

/// Answers every order but `hardware`, `progress` and `attempt`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    pub refusal: Option<Refusal>,
    /// This is for the user to read.
    pub message: Option<String>,
    /// This answers `export`.
    pub csv: Option<String>,
}

/// Holds the lesson or the net that the teacher sends to everyone's page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Assignment {
    /// The agent gives each assignment a new number, so that a page takes each up once.
    pub number: usize,
    /// This is the lesson's ID.
    pub lesson: Option<String>,
    pub spec: Option<Value>,
}

/// Says how far a participant is with a lesson. It gives choices by their texts, which outlast a change of their order.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// This is the lesson's ID.
    pub lesson: String,
    pub question: String,
    pub guess: String,
    pub stage: Stage,
    /// Once the lesson is finished, these choices were right on the participant's device.
    pub right: Vec<String>,
}

/// Names the stages of a lesson, from the guess on.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Guessed,
    Running,
    Finished,
}

/// Says how much of a poll the teacher has revealed.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revealed {
    #[default]
    Nothing,
    Guesses,
    /// This includes the guesses.
    Answer,
}

/// Holds the class's guesses in the lesson that the teacher has sent.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Poll {
    /// This is the lesson's ID.
    pub lesson: String,
    pub title: String,
    pub question: String,
    pub choices: Vec<Tally>,
    pub revealed: Revealed,
    /// So many participants have made a guess.
    pub guessed: usize,
    /// So many of them have finished the lesson.
    pub finished: usize,
}

/// Counts the participants for one of a poll's choices. A count is `None` until it is revealed.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub text: String,
    /// So many have guessed it.
    pub guesses: Option<usize>,
    /// For so many, it came out as right.
    pub right: Option<usize>,
}

/// Says what the leaderboard is sorted by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ranking {
    #[default]
    Accuracy,
    /// Runs whose final weights reach the target are ranked by their time.
    Time,
}

/// Holds the leaderboard's rules.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Challenge {
    pub by: Ranking,
    /// A net may have this many parameters.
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

/// Describes a net on the leaderboard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Entry {
    pub rank: Option<usize>,
    pub member: String,
    pub nickname: String,
    pub lane: String,
    pub parameters: u64,
    /// The agent has measured this on all of MNIST's test images.
    pub accuracy: f64,
    /// This is the time for training plus evaluation.
    pub seconds: f64,
    /// The time is a browser's word, and not the agent's own measurement.
    pub is_reported: bool,
}

/// Describes one lane in a room's race.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Standing {
    pub rank: Option<usize>,
    /// This is `None` for the agent's own lanes. The others' results are as their browsers report them.
    pub member: Option<String>,
    /// This is the member's nickname, or the machine's name.
    pub name: String,
    pub lane: String,
    pub hardware: String,
    /// This is `waiting`, `running`, `away`, or the closing event's type.
    pub state: String,
    pub steps: usize,
    pub samples: u64,
    pub train_seconds: f64,
    pub eval_seconds: f64,
    pub accuracy: Option<f64>,
    /// Its times do not count, because its device slept or it has `moved`.
    pub slept: bool,
    /// It has gone on on another device.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub moved: bool,
}

impl Standing {
    /// Makes the standing of a lane that is waiting to start.
    pub fn new(lane: impl Into<String>) -> Self {
        Self { lane: lane.into(), state: "waiting".into(), ..Self::default() }
    }

    /// Takes in the next event of the lane's run.
    pub fn apply(&mut self, event: &EventKind) {
        match event {
            EventKind::Started(started) => {
                let kind = if started.device.software { " (software GPU)" } else { "" };
                self.state = "running".into();
                self.hardware = match started.device.precision() {
                    Precision::Float32 => format!("{}{kind}", started.device.name),
                    used if started.device.emulates(used) => format!("{} (emulated {used})", started.device.name),
                    used => format!("{} ({used})", started.device.name),
                };
            }
            EventKind::Progress(progress) => {
                self.steps = progress.first_step.saturating_add(progress.losses.len());
                self.samples = progress.samples;
                self.train_seconds = progress.train_seconds;
            }
            EventKind::Evaluated(evaluated) => {
                self.accuracy = Some(evaluated.accuracy());
                self.eval_seconds = evaluated.eval_seconds;
            }
            EventKind::Slept(_) => self.slept = true,
            EventKind::Restored(restored) => {
                self.moved |= restored.moved.is_some();
                self.slept |= restored.slept || self.moved;
            }
            _ => {}
        }
        if let Some(closing) = event.closing_type() {
            self.state = closing.into();
        }
    }

    /// Tells whether the lane's run has had its closing event.
    pub fn has_ended(&self) -> bool {
        !matches!(&*self.state, "waiting" | "running" | "away")
    }

    /// Says in a word why its times do not count, if they do not.
    #[doc(hidden)]
    pub fn caveat(&self) -> Option<&'static str> {
        self.slept.then_some(if self.moved { "moved" } else { "slept" })
    }

    /// Returns the race clock, which is training plus evaluation.
    pub fn seconds(&self) -> f64 {
        self.train_seconds + self.eval_seconds
    }

    /// Returns the speed over training time alone.
    pub fn images_per_second(&self) -> Option<f64> {
        (self.train_seconds > 0.0).then(|| self.samples as f64 / self.train_seconds)
    }
}

/// Describes a race that the teacher has started on every laptop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RoomRace {
    pub number: usize,
    pub spec: Value,
    pub total_steps: usize,
    /// The race was called a moment ago, so a page that hears of it starts by itself.
    pub is_starting: bool,
    pub is_stopped: bool,
    /// The race has this many lanes.
    pub lanes: usize,
    /// The best comes first. A participant gets only their own.
    pub standings: Vec<Standing>,
}

/// Describes one participant of a workshop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Member {
    pub id: String,
    pub nickname: String,
    pub hardware: String,
    pub is_present: bool,
    /// Each of the member's remote runs may take this many seconds.
    pub cap: u32,
    /// The member has this many unfinished runs on the agent.
    pub runs: usize,
    /// This is how far the member is with the present lesson. It is `None` until they have guessed.
    #[doc(hidden)]
    pub stage: Option<Stage>,
}

/// Holds what only the teacher sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Desk {
    pub code: String,
    /// This is the address that participants type.
    pub address: String,
    /// These are all the machine's addresses, each with its network interface.
    pub addresses: Vec<(String, String)>,
    /// This is the QR code of the address with the join code, as rows of `0` for light and `1` for dark.
    pub qr: Vec<String>,
    /// This is the latest other machine that has loaded the page.
    pub visitor: Option<String>,
    pub members: Vec<Member>,
    /// The teacher has removed these members, and can restore them.
    pub removed: Vec<Member>,
    /// There is a latest race, but the teacher has put it away.
    pub has_hidden_race: bool,
    /// This cap holds for a member who has none of their own.
    pub cap: u32,
    /// This says why the room cannot be saved.
    pub trouble: Option<String>,
    /// These are the IDs of the lessons that were sent, each with how many members have finished it.
    #[doc(hidden)]
    pub finished: Vec<(String, usize)>,
}

/// Describes the room as one client may see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Room {
    pub assignment: Option<Assignment>,
    pub race: Option<RoomRace>,
    pub challenge: Challenge,
    /// This has each member's best entry that meets the challenge, the best first.
    /// A participant gets the first ten, and their own.
    pub board: Vec<Entry>,
    /// This has the latest entry of each member whose entries all miss the challenge.
    /// A participant gets only their own.
    pub unranked: Vec<Entry>,
    /// Only a participant gets this.
    pub me: Option<Member>,
    /// Only the teacher gets this.
    pub desk: Option<Desk>,
    /// A participant gets this only once the teacher has revealed it.
    #[doc(hidden)]
    pub poll: Option<Poll>,
}
