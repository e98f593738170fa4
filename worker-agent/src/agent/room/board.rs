//! The leaderboard. An accuracy on it is always the agent's own finding, on all of MNIST's test images.

use std::num::NonZeroUsize;

use derby_protocol::room::{Challenge, Entry, Ranking};
use derby_protocol::wire::{Reason, Refusal};
use derby_spec::Spec;
use indicatif::HumanCount;
use serde_json::Value;

use super::saved::member_id;
use super::state::Room;
use super::text::{LONGEST_TEXT, tidy};

const MOST_BUDGET: u64 = 5_000_000;

/// The most FLOPs in a forward pass. A check of 10,000 images then takes a laptop's core at most some seconds.
const MOST_FLOPS: u64 = 50_000_000;

/// The most values in all layers' outputs for one image. Activations and pools have no FLOPs to count, and take time by
/// these.
const MOST_VALUES: u64 = 1_000_000;

/// The most entries that are kept of each member. Those that the challenge ranks lowest go first.
const MOST_ENTRIES: usize = 20;

/// Returns an entry's score, of which higher is better, or `None` if the entry does not meet the challenge.
fn score(challenge: Challenge, entry: &Entry) -> Option<f64> {
    match challenge.by {
        _ if challenge.missed_by(entry).is_some() => None,
        Ranking::Time => Some(-entry.seconds),
        Ranking::Accuracy => Some(entry.accuracy),
        // No challenge of an unknown ranking can be read, so none is ever set.
        _ => None,
    }
}

impl Room {
    /// Sets the leaderboard's rules, if they are within the limits.
    pub(crate) fn set_challenge(&mut self, challenge: Challenge) -> Result<(), Refusal> {
        if !(1..=MOST_BUDGET).contains(&challenge.budget) || !(0.0..=1.0).contains(&challenge.target) {
            let most = HumanCount(MOST_BUDGET);
            return Err(Refusal::new(
                Reason::Limit,
                format!("Use a budget of 1 to {most}, and a target of at most 100%."),
            ));
        }
        self.saved.challenge = challenge;
        Ok(())
    }

    /// Refuses what can be refused without evaluating it, and returns the spec to evaluate. `entry` comes with the
    /// lane and its time, and gets all else but its accuracy.
    pub(crate) fn claim(&mut self, client: &str, spec: Spec, entry: &mut Entry) -> Result<Value, Refusal> {
        let budget = self.saved.challenge.budget;
        let refuse = |text: String| Refusal::new(Reason::Spec, text);
        if spec.dataset() != "mnist" || spec.blobs().next().is_some() {
            return Err(refuse(
                "Only a net that was trained on MNIST from its seed can enter. Drop loaded weights, and other or synthetic data.".into(),
            ));
        }
        if spec.parameters() > budget {
            let [own, budget] = [spec.parameters(), budget].map(HumanCount);
            return Err(refuse(format!("The net has {own} parameters, and the budget is {budget}. Make it smaller.")));
        }
        if spec.flops() > MOST_FLOPS {
            return Err(refuse(format!(
                "The net is over the limit of {} MFLOPs an image. Pool sooner.",
                MOST_FLOPS / 1_000_000
            )));
        }
        // Padding and a crop can make the input far larger than the image.
        let beyond_image = spec.input_shape().size().saturating_sub(spec.image_shape().size());
        let values = beyond_image as u64 + spec.net().iter().map(|layer| layer.output.size() as u64).sum::<u64>();
        if values > MOST_VALUES {
            let [own, most] = [values, MOST_VALUES].map(HumanCount);
            return Err(refuse(format!(
                "The net's layers put out {own} values an image, and the limit is {most}. Use fewer channels, or pool sooner."
            )));
        }
        if !(1e-6..1e9).contains(&entry.seconds) {
            return Err(Refusal::new(Reason::Malformed, "Give the run's time in seconds."));
        }
        entry.member = member_id(client);
        entry.parameters = spec.parameters();
        entry.lane = tidy(&entry.lane, LONGEST_TEXT);
        entry.nickname.clone_from(&self.participant_mut(&entry.member)?.nickname);
        // Batch norm needs two samples.
        let mut for_testing = spec.with_limits(NonZeroUsize::new(2), None).to_value();
        for_testing["batch_size"] = 2.into();
        Ok(for_testing)
    }

    /// Returns what to tell its owner.
    pub(crate) fn enter(&mut self, entry: Entry) -> Result<String, Refusal> {
        self.participant_mut(&entry.member)?;
        let challenge = self.saved.challenge;
        let entries = &mut self.saved.entries;
        let own: Vec<_> = (0..entries.len()).filter(|&index| entries[index].member == entry.member).collect();
        let worth = |&index: &usize| score(challenge, &entries[index]).unwrap_or(f64::MIN);
        if let Some(worst) =
            own.iter().copied().min_by(|a, b| worth(a).total_cmp(&worth(b))).filter(|_| own.len() >= MOST_ENTRIES)
        {
            entries.remove(worst);
        }
        entries.push(entry.clone());
        let best = self.board().into_iter().find(|best| best.member == entry.member);
        let outcome = match (score(challenge, &entry), best) {
            (Some(own), Some(best)) if score(challenge, &best) == Some(own) => {
                format!("That is place {} on the leaderboard.", best.rank.unwrap_or_default())
            }
            (Some(_), _) => "An earlier entry of yours is better, and stays.".into(),
            (None, _) if entry.parameters > challenge.budget => {
                "The budget has just changed, and the net is over it.".into()
            }
            (None, _) => format!("That misses the target of {:.2}%.", 100.0 * challenge.target),
        };
        Ok(format!("The agent found {:.2}% on all 10,000 test images. {outcome}", 100.0 * entry.accuracy))
    }

    /// Returns each member's best entry, ranked. Of equals, the earlier entry goes first.
    pub(super) fn board(&self) -> Vec<Entry> {
        let mut scored: Vec<_> =
            self.entries().filter_map(|entry| Some((score(self.saved.challenge, entry)?, entry))).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut board = Vec::<Entry>::new();
        for (_, entry) in scored {
            if board.iter().all(|better| better.member != entry.member) {
                let mut ranked = entry.clone();
                ranked.rank = Some(board.len() + 1);
                board.push(ranked);
            }
        }
        board
    }

    /// Returns the latest entry of each member who has none on `board`.
    pub(super) fn unranked(&self, board: &[Entry]) -> Vec<Entry> {
        let mut unranked = Vec::<Entry>::new();
        for entry in self.entries().rev() {
            if board.iter().chain(&unranked).all(|shown| shown.member != entry.member) {
                unranked.push(entry.clone());
            }
        }
        unranked
    }

    /// Returns the entries of the members who are in the room, oldest first.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        let removed = self.removed_members();
        self.saved.entries.iter().filter(move |entry| !removed.contains(&entry.member))
    }
}
