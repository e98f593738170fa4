//! The leaderboard and its rules.

use derby_protocol::room::{Challenge, Entry, Order, Ranking, Room};
use yew::prelude::*;

use crate::ui::fields::Menu;
use crate::ui::format;

const BUDGETS: [u64; 8] = [2_000, 5_000, 10_000, 20_000, 50_000, 100_000, 500_000, 2_000_000];
const TARGETS: [f64; 6] = [0.8, 0.9, 0.95, 0.97, 0.98, 0.99];

pub(super) fn rules(challenge: Challenge) -> String {
    let budget = format::count(challenge.budget);
    match challenge.by {
        Ranking::Time => format!(
            "The shortest run whose net ends at {} or better, with at most {budget} parameters.",
            format::percent(challenge.target)
        ),
        _ => format!("The best accuracy with at most {budget} parameters."),
    }
}

pub(super) fn card(room: &Room, order: &Callback<Order>) -> Html {
    let rules = room.challenge;
    let set = |change: fn(&mut Challenge, &str)| {
        order.reform(move |value: String| {
            let mut changed = rules;
            change(&mut changed, &value);
            Order::Challenge(changed)
        })
    };
    let rankings =
        [("accuracy", "Accuracy"), ("time", "Time to target")].map(|(value, text)| (value.into(), text.into()));
    html! {
        <section class="card" aria-labelledby="leaderboard">
            <h2 id="leaderboard">{ "Leaderboard" }</h2>
            <p>{ self::rules(rules) }</p>
            { table(room) }
            <div class="row">
                <Menu
                    label="Rank by" options={rankings.to_vec()} value={if rules.by == Ranking::Time { "time" } else { "accuracy" }.to_owned()}
                    choose={set(|rules, by| rules.by = if by == "time" { Ranking::Time } else { Ranking::Accuracy })}
                />
                <Menu
                    label="Parameter budget" options={BUDGETS.map(|budget| (budget.to_string(), format::count(budget))).to_vec()} value={rules.budget.to_string()}
                    choose={set(|rules, budget| rules.budget = budget.parse().unwrap_or(rules.budget))}
                />
                if rules.by == Ranking::Time {
                    <Menu
                        label="Target" options={TARGETS.map(|target| (target.to_string(), format::percent(target))).to_vec()} value={rules.target.to_string()}
                        choose={set(|rules, target| rules.target = target.parse().unwrap_or(rules.target))}
                    />
                }
            </div>
        </section>
    }
}

/// Draws the ranked entries, and below them those that miss the present rules.
pub(super) fn table(room: &Room) -> Html {
    if room.board.is_empty() && room.unranked.is_empty() {
        let text = match room.me {
            Some(_) => "Nobody is on the leaderboard under these rules yet. After a race, you can enter it.",
            None => "No entries yet. After a race, a participant's page offers to enter it.",
        };
        return html! { <small>{ text }</small> };
    }
    html! {
        <>
            if room.board.is_empty() {
                <p>{ "No entry meets these rules." }</p>
            }
            <table class="board">
                <thead>
                    <tr>
                        for heading in ["Place", "Name", "Accuracy", "Time", "Parameters"] {
                            <th scope="col">{ heading }</th>
                        }
                    </tr>
                </thead>
                <tbody>
                    for entry in room.board.iter().chain(&room.unranked) {
                        { row(entry, room.challenge) }
                    }
                </tbody>
            </table>
            <p class="note">{ "The agent found each accuracy itself, from the weights, on all 10,000 test images. * Reported by a browser, and not checked." }</p>
        </>
    }
}

fn row(entry: &Entry, challenge: Challenge) -> Html {
    let missed = challenge.missed_by(entry);
    let [ranked, unranked] = [missed.is_none(), missed.is_some()].map(|is| is.then(|| entry.nickname.clone()));
    html! {
        <tr data-entry={ranked} data-unranked={unranked}>
            <td>{ entry.rank.map_or("–".into(), |rank| rank.to_string()) }</td>
            <th scope="row">
                { &entry.nickname }<small>{ &entry.lane }</small>
                if let Some(missed) = missed {
                    <small class="caution">{ missed }</small>
                }
            </th>
            <td>{ format::percent(entry.accuracy) }</td>
            <td>{ format::seconds(entry.seconds) }{ entry.is_reported.then_some("*") }</td>
            <td>{ format::count(entry.parameters) }</td>
        </tr>
    }
}
