//! Lanes in plain words, for those who have never heard of `agent/cuda:0`.

use crate::agents::HOME;
use crate::race::lane::Lane;
use crate::race::model::Race;
use crate::race::placement::{Place, Placement};
use crate::shell::BrowserEngine;

/// Names lanes that stand side by side, each given by its ID and its place. Two that would sound alike also get their IDs.
pub(crate) fn titles<'a>(lanes: impl Iterator<Item = (&'a str, Option<&'a Placement>)>) -> Vec<String> {
    let plain: Vec<_> = lanes
        .map(|(id, placement)| (id, placement.map(|placement| with_precision(id, placement)).unwrap_or_default()))
        .collect();
    let title = |(id, words): &(&str, String)| match plain.iter().filter(|(_, other)| other == words).count() {
        _ if words.is_empty() => (*id).to_owned(),
        1 => words.clone(),
        _ => format!("{words} ({id})"),
    };
    plain.iter().map(title).collect()
}

/// Names a race's lanes. One that has moved is named by where it began and where it is.
pub(crate) fn titles_in(race: &Race) -> Vec<String> {
    let mut titles = titles(race.lanes.iter().map(|lane| (&*lane.name, lane.first_placement())));
    for (title, lane) in titles.iter_mut().zip(&race.lanes) {
        if let Some(placement) = lane.placement.as_ref().filter(|_| lane.site() != lane.name) {
            *title = format!("{title} → {}", in_words(lane.site(), placement));
        }
    }
    titles
}

/// Returns a lane's name for the start of a sentence.
pub(crate) fn title(race: &Race, lane: &Lane) -> String {
    let mut titles = titles_in(race).into_iter().zip(&race.lanes);
    titles.find(|(_, other)| std::ptr::eq(*other, lane)).map_or_else(|| lane.name.clone(), |(title, _)| title)
}

/// Returns a lane's name for the middle of a sentence.
pub(crate) fn phrase(race: &Race, lane: &Lane) -> String {
    let title = title(race, lane);
    let is_common_noun =
        ["Your browser", "This computer", "The server", "A recording"].iter().any(|ours| title.starts_with(ours));
    if is_common_noun { title[..1].to_lowercase() + &title[1..] } else { title }
}

fn with_precision(id: &str, placement: &Placement) -> String {
    let (words, precision) = (in_words(id, placement), placement.device.precision());
    if words.is_empty() || precision.is_exact() { words } else { format!("{words} in {precision}") }
}

fn in_words(id: &str, Placement { place, device, is_here }: &Placement) -> String {
    // A lane's ID has the name of its node, or else of its agent, before its device.
    let machine = id.rsplit('/').nth(1).filter(|&name| name != HOME);
    // An agent behind an ssh tunnel looks local, so one that has a name is called by that.
    let is_here = *is_here && machine.is_none();
    match place {
        Place::Browser(BrowserEngine::Cpu) => "Your browser".into(),
        Place::Browser(BrowserEngine::Gpu) => "Your browser's GPU".into(),
        Place::Browser(BrowserEngine::Burn) => "Your browser's GPU with Burn".into(),
        Place::Recording(_) => "A recording".into(),
        Place::Agent(_) if device.hardware == "cpu" && !device.software => {
            let computer = if is_here { "This computer" } else { machine.unwrap_or("The server") };
            let engine = if device.id.contains("torch-cpu") { " with PyTorch" } else { "" };
            format!("{computer}{engine}")
        }
        Place::Agent(_) if is_here || device.name.is_empty() => device.name.clone(),
        Place::Agent(_) => format!("{} on {}", device.name, machine.unwrap_or("the server")),
    }
}
