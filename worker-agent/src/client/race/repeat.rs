//! A race's lanes, several times over.

use derby_protocol::repeats::run_name;

use super::lane::Lane;

/// Returns the lanes of so many rounds. A lane's runs thus alternate with its rivals', and whatever else keeps a
/// machine busy for a while slows them all alike.
pub(crate) fn repeated(lanes: Vec<Lane>, rounds: usize) -> Vec<Lane> {
    let again = |lane: &Lane, round: usize| Lane {
        name: run_name(&lane.name, round + 1),
        run: format!("{}-{}", lane.run, round + 1),
        round,
        ..lane.clone()
    };
    let later: Vec<_> = (1..rounds).flat_map(|round| lanes.iter().map(move |lane| again(lane, round))).collect();
    [lanes, later].concat()
}
