//! One product on two lanes: which two, and the cues that keep them in step.

use derby_protocol::lab::Topic;
use derby_protocol::split::Split;
use derby_protocol::wire::Request;

use super::state::LabState;
use crate::agents::AgentsState;
use crate::race::{Offer, Overview, REPLAYED, Race, RaceState, Scheduler};
use crate::shell::Effect;

/// Returns the lanes that can take a half, the ticked ones first.
pub(super) fn candidates(races: Overview) -> Vec<Offer> {
    let is_single = |offer: &Offer| offer.placement.as_ref().is_ok_and(|placement| !placement.device.id.contains('+'));
    let mut offers = races.offers();
    offers.retain(|offer| is_single(offer) && !offer.is_recording());
    offers.sort_by_key(|offer| !races.is_ticked(offer));
    offers
}

/// Returns the two lanes that the user has chosen, or else the first two. A lone lane takes both halves.
pub(super) fn pair(chosen: &[Option<String>; 2], races: Overview) -> Option<[Offer; 2]> {
    let named = |name: &Option<String>| candidates(races).into_iter().find(|offer| Some(&offer.lane) == name.as_ref());
    let other_than =
        |taken: Option<&String>| candidates(races).into_iter().min_by_key(|offer| Some(&offer.lane) == taken);
    let first = named(&chosen[0]).or_else(|| other_than(None))?;
    let second = named(&chosen[1]).or_else(|| other_than(Some(&first.lane)))?;
    Some([first, second])
}

/// Tells the halves apart if one lane has both.
pub(super) fn halves([first, mut second]: [Offer; 2]) -> Vec<Offer> {
    if first.lane == second.lane {
        second.lane += " again";
        second.index += 1;
    }
    vec![first, second]
}

/// Has a new experiment's two lanes work at the same time, wherever they are.
pub(super) fn join_halves(race: &mut Race) {
    let [first, second] = &mut race.lanes[..] else { return };
    let placements = first.placement.as_ref().zip(second.placement.as_ref());
    let is_one_processor = placements.is_some_and(|(first, second)| first.competes_with(second));
    first.shared = is_one_processor;
    second.shared = is_one_processor;
    race.all_at_once = true;
    race.experiment.iter_mut().for_each(|experiment| experiment.pair = Some(first.run.clone()));
}

/// Returns what an experiment's lanes have answered so far, if it is a split.
pub(crate) fn of(race: &Race) -> Option<Split> {
    let [first, second] = &race.lanes[..] else { return None };
    (race.topic() == Some(Topic::Split)).then(|| Split::of([&first.record, &second.record], first.shared))
}

/// Cues both halves once both have answered, and stops one if the other has ended early.
pub(crate) fn follow(lab: &mut LabState, races: &mut RaceState, agents: &mut AgentsState, effects: &mut Vec<Effect>) {
    let Some(race) = lab.experiments.first().filter(|race| race.number != REPLAYED && !race.stopping) else { return };
    let Some((split, experiment)) = of(race).zip(race.experiment.as_ref()).filter(|_| !race.has_ended()) else {
        return;
    };
    if race.lanes.iter().any(|lane| lane.record.closing.as_ref().is_some_and(|end| end.closing_message().is_some())) {
        Scheduler { race: races, agents, experiments: &mut lab.experiments }.stop(effects);
    } else if race.lanes.iter().any(|lane| lane.disconnected) {
        // The latest cue may be lost with the connection.
        lab.cued = None;
    } else if let Some(cues) = split.cues(experiment.seconds)
        && lab.cued.replace([race.number, cues[0].number]) != lab.cued
    {
        let open = race.lanes.iter().zip(cues).filter(|(lane, _)| !lane.has_ended());
        effects.extend(open.map(|(lane, cue)| match lane.agent() {
            Some(agent) => Effect::Send(agent.into(), Request::Cue { run: lane.run.clone(), cue }),
            None => Effect::CueWorker(lane.run.clone(), cue),
        }));
    }
}
