//! Which runs are repeats of one lane.

use crate::{Precision, Record};

/// Returns the name of a lane's run, which counts from 1: `cpu`, `cpu (2)`, `cpu (3)`.
pub fn run_name(lane: &str, number: usize) -> String {
    if number > 1 { format!("{lane} ({number})") } else { lane.into() }
}

/// Takes from a run's name what [`run_name`] has added.
pub fn lane_name(run: &str) -> &str {
    let parts = run.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
    parts.filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(run, |(lane, _)| lane)
}

/// Adds a precision's ending to a run's name, before any number that [`run_name`] has added.
pub(crate) fn labelled(run: &str, precision: Precision) -> String {
    let (lane, number) = run.split_at(lane_name(run).len());
    precision.label(lane) + number
}

/// Takes a job's number off too, as that of the log `slurm-4711.out`. A device's number is no job's.
fn family(run: &str) -> &str {
    let lane = Precision::split(lane_name(run)).0;
    if lane.contains([':', '=']) { lane } else { lane.trim_end_matches(|letter: char| letter.is_ascii_digit()) }
}

/// Returns each lane's name and its runs' positions. Runs are repeats if their names differ only by a number at the
/// end, and they did the same work on the same device of the same machine.
pub(crate) fn group(runs: &[(&str, &Record)]) -> Vec<(String, Vec<usize>)> {
    let identity = |run: usize| {
        let (name, record) = runs[run];
        let started = record.started.as_ref()?;
        let device = &started.device;
        let device = [&device.host, &device.id, &device.name, &device.engine, &device.detail];
        // All browsers have one `host`.
        let machine = started.hosts.first().map(|host| (&host.platform, host.cores));
        Some((family(name), machine, device, &started.spec_digest, &started.data_digest))
    };
    let mut groups = Vec::<Vec<usize>>::new();
    // A run that never started has only its name to go by, so it is placed last.
    let (known, unknown): (Vec<_>, Vec<_>) = (0..runs.len()).partition(|&run| identity(run).is_some());
    for run in known.into_iter().chain(unknown) {
        let own = identity(run);
        let is_its = |first: usize| match own {
            Some(_) => identity(first) == own,
            None => lane_name(runs[first].0) == lane_name(runs[run].0),
        };
        match groups.iter_mut().find(|group| is_its(group[0])) {
            Some(group) => group.push(run),
            None => groups.push(vec![run]),
        }
    }
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups.sort_unstable();
    groups.iter().map(|group| (name(runs, &groups, group), group.clone())).collect()
}

/// Names a lane as its runs are named. Where others have that name too, its machine tells it apart, or else a number.
fn name(runs: &[(&str, &Record)], groups: &[Vec<usize>], group: &[usize]) -> String {
    let (first, record) = runs[group[0]];
    let name = lane_name(first);
    if group.iter().any(|&run| lane_name(runs[run].0) != name) {
        return format!("{first} etc.");
    }
    let host = |group: &[usize]| group.iter().find_map(|&run| Some(&runs[run].1.started.as_ref()?.hosts.first()?.name));
    // Experiments and training runs are never shown side by side.
    let is_namesake = |other: &&Vec<usize>| {
        let (other_name, other_record) = runs[other[0]];
        other[0] != group[0]
            && lane_name(other_name) == name
            && other_record.measurements.is_empty() == record.measurements.is_empty()
    };
    let other_hosts: Vec<_> = groups.iter().filter(is_namesake).map(|other| host(other)).collect();
    match host(group) {
        _ if other_hosts.is_empty() => name.into(),
        Some(host) if !other_hosts.contains(&Some(host)) => format!("{name} on {host}"),
        _ => first.into(),
    }
}
