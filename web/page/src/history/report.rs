//! The card from which earlier races are written as a report, or merged into one race.

use yew::prelude::*;

use super::action::HistoryAction;
use super::entry::Entry;
use super::state::HistoryState;
use crate::ui::fields::Menu;
use crate::ui::format;
use crate::ui::time::local_time;

/// Each format's extension and name.
const FORMATS: [(&str, &str); 3] = [("html", "Save as a page"), ("md", "Save as Markdown"), ("csv", "Save as a table")];

pub(super) fn view(history: &HistoryState, can_open: bool, send: &Callback<HistoryAction>) -> Html {
    let chosen = history.in_report();
    let Some(first) = chosen.first() else { return html! {} };
    let title = |entry: &Entry| format!("{}, {}", entry.name, local_time(entry.time));
    let subject = match chosen.len() {
        1 => format!("It is on {}. Tick Report on several races to take them together.", title(first)),
        count => format!("It is on {}. Runs of one lane count as its repeats.", format::counted(count, "ticked race")),
    };
    let others = history.entries.iter().filter(|entry| !entry.is_deleted && !chosen.contains(entry));
    let options: Vec<_> = [(String::new(), "None".into())]
        .into_iter()
        .chain(others.map(|entry| (entry.id.clone(), title(entry))))
        .collect();
    let value = history.baseline().map(|entry| entry.id.clone()).unwrap_or_default();
    html! {
        <section class="card report" aria-labelledby="report-title">
            <h2 id="report-title">{ "A report to hand in" }</h2>
            <p class="lead">{ "One file with the verdict, the speeds, the curves and the hosts. " }{ subject }</p>
            <Menu label="Baseline" {options} {value} choose={send.reform(HistoryAction::SetBaseline)} hint="An earlier race, to show what has changed since." />
            <div class="row">
                for (extension, text) in FORMATS {
                    <button class="small" onclick={send.reform(move |_| HistoryAction::SaveReport(extension))}>{ text }</button>
                }
                if chosen.len() > 1 {
                    <button class="small" disabled={!can_open} onclick={send.reform(|_| HistoryAction::Merge)}>{ "Merge into one race" }</button>
                }
            </div>
        </section>
    }
}
