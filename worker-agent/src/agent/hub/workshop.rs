//! Where a workshop's room meets the hub's runs.

use std::net::IpAddr;

use derby_protocol::catalogue::Lesson;
use derby_protocol::event::Finished;
use derby_protocol::room::{Answer, Entry, Order, Standing};
use derby_protocol::wire::{Hello, Reason, Refusal, Role};
use derby_protocol::{Event, EventKind};
use derby_spec::{Plan, Spec};
use serde_json::Value;

use super::caller::Caller;
use super::requests::Submission;
use super::state::Hub;
use crate::agent::judge::{Job, WeightsFile};
use crate::agent::room::{Room, member_id};
use crate::agent::store::StoredRun;
use crate::host::{devices, machine, specs};

const LONGEST_LESSON_ID: usize = 255;

impl Hub {
    /// Returns the room, or refuses if this agent is no workshop.
    pub(crate) fn room(&mut self) -> Result<&mut Room, Refusal> {
        let message = "This agent has no room. Start it with `digit-derby serve --workshop`.";
        self.room.as_mut().ok_or_else(|| Refusal::new(Reason::Forbidden, message))
    }

    /// Lets a participant in, if they have a place or the right code.
    pub(crate) fn admit_participant(&mut self, hello: &Hello, peer: IpAddr) -> Result<(), Refusal> {
        let client = Caller::new(&hello.client, Role::Participant).client;
        self.room()?.admit(&client, &hello.token, hello.nickname.as_deref(), peer)?;
        self.settle_room();
        Ok(())
    }

    /// Notes that a participant is still there.
    pub(crate) fn note_participant(&mut self, caller: &Caller) {
        self.room.iter_mut().for_each(|room| room.note_presence(&caller.client));
    }

    /// Carries out any order but an entry for the leaderboard. `machine` names the agent's own lanes.
    /// `lessons` are those that the teacher can send.
    pub(crate) fn obey(
        &mut self,
        caller: &Caller,
        order: Order,
        machine: &str,
        lessons: &[Lesson],
    ) -> Result<Option<Answer>, Refusal> {
        let room = self.room()?;
        match (caller.role, order) {
            (Role::Participant, Order::Hardware { hardware }) => room.describe_hardware(&caller.client, &hardware)?,
            (Role::Participant, Order::Progress { race, standing }) => {
                room.note_progress(&caller.client, race, standing)?
            }
            (Role::Participant, Order::Attempt(attempt)) => room.note_attempt(&caller.client, &attempt)?,
            (Role::Owner, order) => {
                let answer = self.obey_teacher(caller, order, machine, lessons);
                self.settle_room();
                return answer.map(Some);
            }
            _ => return Err(Refusal::new(Reason::Forbidden, "Only the teacher may do that.")),
        }
        self.show_room_soon();
        Ok(None)
    }

    fn obey_teacher(
        &mut self,
        teacher: &Caller,
        order: Order,
        machine: &str,
        lessons: &[Lesson],
    ) -> Result<Answer, Refusal> {
        let mut answer = Answer::default();
        match order {
            Order::Send(mut assignment) => {
                if assignment.lesson.as_ref().is_some_and(|id| id.len() > LONGEST_LESSON_ID) {
                    return Err(Refusal::new(Reason::Limit, "No lesson has so long an ID."));
                }
                assignment.spec =
                    assignment.spec.map(|spec| self.shareable(&spec)).transpose()?.map(|plan| plan.spec().to_value());
                self.room()?.send(assignment);
                self.room()?.open_poll(lessons);
            }
            Order::Reveal { revealed } => self.room()?.reveal(revealed)?,
            Order::Race { spec, devices } => self.call_race(teacher, &spec, &devices, machine)?,
            Order::StopRace => self.stop_race()?,
            Order::ShowRace { shown } => {
                if !shown {
                    self.stop_race()?;
                }
                self.room()?.show_race(shown);
            }
            Order::Challenge(challenge) => self.room()?.set_challenge(challenge)?,
            Order::Remove { member } => {
                self.room()?.remove(&member)?;
                self.stop_runs_of(Some(&member));
            }
            Order::Restore { member } => self.room()?.restore(&member)?,
            Order::Cap { member, seconds } => self.room()?.set_cap(member.as_deref(), seconds)?,
            Order::StopRuns { member } => self.stop_runs_of(member.as_deref()),
            Order::Address { address } => self.room()?.choose_address(address)?,
            Order::NewCode => self.room()?.change_code(),
            Order::Export => answer.csv = Some(self.room()?.export()),
            _ => {
                return Err(Refusal::new(
                    Reason::Malformed,
                    "The teacher has no such order. docs/protocol.md lists them.",
                ));
            }
        }
        Ok(answer)
    }

    /// Participants fetch its blobs from here.
    fn shareable(&self, spec: &Value) -> Result<Plan, Refusal> {
        let plan = specs::plan(parsed(spec)?, &self.library).map_err(|error| Refusal::new(Reason::Spec, error.0))?;
        self.check_blobs(plan.spec(), None)?;
        if let Some(name) = plan.spec().blobs().find_map(|digest| self.library.private_name(digest)) {
            let message = format!("The room cannot have the set {name}, since it is not shared. Share it under Data.");
            return Err(Refusal::new(Reason::Forbidden, message));
        }
        Ok(plan)
    }

    fn call_race(&mut self, teacher: &Caller, spec: &Value, ids: &[String], machine: &str) -> Result<(), Refusal> {
        let plan = self.shareable(spec)?;
        let offered = self.devices();
        let mut lanes = Vec::<(String, Standing)>::new();
        let race = machine::random_hex::<8>();
        for id in ids.iter().take(self.limits.max_queued.get()) {
            let device = devices::find(&offered, id).map_err(|error| Refusal::new(Reason::Device, error.0))?;
            let mut lane =
                Standing::new(if device.id.contains('/') { device.id.clone() } else { format!("agent/{}", device.id) });
            lane.name = device.id.split_once('/').map_or(machine, |(node, _)| node).into();
            lane.hardware = device.name;
            lanes.push((format!("room{race}-{}", lanes.len()), lane));
        }
        if self.room()?.is_repeat(&plan, &lanes) {
            return Ok(());
        }
        self.stop_race()?;
        let runs: Vec<_> = lanes.iter().map(|(run, _)| run.clone()).collect();
        self.room()?.call_race(&plan, lanes);
        let mut outcome = Ok(());
        for (run, device) in runs.iter().zip(ids) {
            let lane = Submission {
                id: run.clone(),
                device: device.clone(),
                spec: plan.spec().clone(),
                keeps_snapshots: false,
                is_paused: false,
            };
            if let Err(refusal) = self.submit(teacher, lane, None) {
                self.room()?.note_event(run, &EventKind::failed(&refusal.message));
                outcome = Err(refusal);
            }
        }
        outcome
    }

    fn stop_race(&mut self) -> Result<(), Refusal> {
        let runs = self.room()?.stop_race();
        self.stop_all(&runs);
        Ok(())
    }

    fn stop_runs_of(&mut self, member: Option<&str>) {
        let is_theirs =
            |client: &str| self.cap_of(client).is_some() && member.is_none_or(|member| member == member_id(client));
        let runs: Vec<_> =
            self.open.iter().filter(|(_, run)| is_theirs(&run.client)).map(|(id, _)| id.clone()).collect();
        self.stop_all(&runs);
    }

    fn stop_all(&mut self, runs: &[String]) {
        runs.iter().for_each(|run| self.close(run, EventKind::cancelled("Stopped by the teacher.")));
        self.schedule();
    }

    /// Returns an entry for the leaderboard, and what its accuracy is to be found from.
    pub(crate) fn claim(&mut self, caller: &Caller, order: Order) -> Result<(Entry, Job), Refusal> {
        let mut entry = Entry::default();
        let (spec, weights) = match order {
            Order::EnterWeights { spec, weights, lane, seconds } => {
                entry.lane = lane;
                entry.seconds = seconds;
                entry.is_reported = true;
                (spec, WeightsFile::Uploaded(weights))
            }
            Order::EnterRun { run } => {
                let (StoredRun { summary, uploaded, .. }, end) = self.finished_run(caller, &run)?;
                // Whoever uploads a checkpoint can write any time into it.
                entry.is_reported = uploaded.is_some();
                entry.lane = format!("agent/{}", summary.device);
                entry.seconds = end.train_seconds + end.eval_seconds;
                (summary.spec, WeightsFile::OfRun(self.store.blob_path(&end.weights.unwrap_or_default())?))
            }
            _ => return Err(Refusal::new(Reason::Malformed, "That order is no entry.")),
        };
        let spec = self.room()?.claim(&caller.client, parsed(&spec)?, &mut entry)?;
        if let WeightsFile::Uploaded(digest) = &weights
            && !self.library.has(digest)
        {
            return Err(Refusal::new(Reason::MissingBlob, "The agent lacks the weights. Upload them.").for_blob(digest));
        }
        Ok((entry, Job { spec, weights, library: self.library.clone() }))
    }

    fn finished_run(&self, caller: &Caller, id: &str) -> Result<(StoredRun, Finished), Refusal> {
        let stored = self.store.get(id)?;
        let last = self.store.events(id, stored.summary.events.saturating_sub(1))?;
        match last.first().and_then(|json| serde_json::from_str::<Event>(json).ok()).map(|event| event.kind) {
            Some(EventKind::Finished(end)) if stored.client == caller.client => Ok((stored, end)),
            _ => Err(Refusal::new(Reason::Forbidden, "Only a run of your own that has finished can enter.")),
        }
    }
}

fn parsed(spec: &Value) -> Result<Spec, Refusal> {
    Spec::read(spec.to_string()).map_err(|error| Refusal::new(Reason::Spec, error.to_string()))
}
