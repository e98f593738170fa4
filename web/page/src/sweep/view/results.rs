//! A sweep's results: what it found, and a row for each run.

use yew::prelude::*;

use super::curves;
use crate::build::BuildState;
use crate::race::Overview;
use crate::sweep::action::SweepAction;
use crate::sweep::finding::Finding;
use crate::sweep::state::{Ending, Outcome, Sweep, SweepState};
use crate::ui::chart::letter;
use crate::ui::controls::bar;
use crate::ui::legend::{line_class, swatch};
use crate::ui::{format, term};

pub(super) fn view(sweeps: &SweepState, races: Overview, build: &BuildState, send: &Callback<SweepAction>) -> Html {
    let Some(sweep) = &sweeps.latest else {
        return html! {
            <section class="card" aria-label="Sweep results">
                <h2>{ "Results" }</h2>
                <p class="lead">{ "Each value gets a curve here, and the best one is named." }</p>
                { curves::view(None, &[]) }
            </section>
        };
    };
    let present = sweep.present();
    let so_far = present.and_then(|index| {
        let race = races.race.current.as_ref().filter(|race| race.name == sweep.runs[index].name)?;
        Outcome::of(race, sweep.along())
    });
    let outcome =
        |index: usize| if present == Some(index) { so_far.as_ref() } else { sweep.runs[index].outcome.as_ref() };
    let outcomes: Vec<_> = (0..sweep.runs.len()).map(outcome).collect();
    let finding = Finding::of(sweep).filter(|_| present.is_none());
    let table = Table { sweep, build, send, best: finding.as_ref().map(|finding| finding.best) };
    html! {
        <section class="card" aria-label="Sweep results" data-live={present.is_some().to_string()}>
            <h2>{ format!("Results for “{}”", sweep.net) }</h2>
            <div class="outcome" data-finding="">
                <div aria-live="polite">
                    <p>{ headline(sweep, finding.as_ref()) }</p>
                    for remark in finding.iter().flat_map(|finding| &finding.remarks) {
                        <small>{ remark }</small>
                    }
                </div>
                if let Some(best) = table.best {
                    { table.use_button(best, "primary", true) }
                }
            </div>
            { table.view(&outcomes) }
            { curves::view(Some(sweep), &outcomes) }
        </section>
    }
}

fn headline(sweep: &Sweep, finding: Option<&Finding>) -> String {
    match (sweep.present(), finding) {
        (Some(index), _) => {
            let value = sweep.setting.with_value(&sweep.runs[index].typed);
            format!("Race {} of {}: trying {value}…", index + 1, sweep.runs.len())
        }
        (None, Some(finding)) => finding.headline.clone(),
        (None, None) => "No race finished, so there is no best value.".into(),
    }
}

struct Table<'a> {
    sweep: &'a Sweep,
    build: &'a BuildState,
    send: &'a Callback<SweepAction>,
    best: Option<usize>,
}

/// The headings of the figures that stand beside the accuracy.
const FIGURES: [&str; 3] = ["Test loss", "Time", "Images/s"];

impl Table<'_> {
    fn view(&self, outcomes: &[Option<&Outcome>]) -> Html {
        html! {
            <table class="runs">
                <thead>
                    <tr>
                        <th scope="col">{ term(self.sweep.setting.name()) }</th>
                        <th scope="col">{ term("Accuracy") }</th>
                        { for FIGURES.map(|name| html! { <th scope="col" class="number">{ term(name) }</th> }) }
                        <td />
                    </tr>
                </thead>
                <tbody>{ for outcomes.iter().enumerate().map(|(index, &outcome)| self.row(index, outcome)) }</tbody>
            </table>
        }
    }

    fn row(&self, index: usize, outcome: Option<&Outcome>) -> Html {
        let run = &self.sweep.runs[index];
        let style = curves::style(index);
        let is_best = self.best == Some(index);
        let remark = match outcome.map(|outcome| outcome.ending) {
            _ if self.sweep.present() == Some(index) => Some("Racing…"),
            None if self.sweep.is_running => Some("Waiting"),
            None => Some("Not run"),
            Some(Ending::Finished) => None,
            Some(Ending::Diverged) => Some("Diverged"),
            Some(Ending::Stopped) => Some("Stopped"),
            Some(Ending::Failed) => Some("Failed"),
            Some(Ending::Amended) => Some("Changed on the way"),
        };
        let accuracy = outcome.and_then(Outcome::accuracy);
        let figures = [
            outcome.and_then(|outcome| outcome.test_loss).map(format::loss),
            outcome.map(|outcome| format::brief(outcome.seconds)),
            outcome.and_then(|outcome| outcome.images_per_second).map(format::figure),
        ];
        html! {
            <tr class={classes!(line_class(style), is_best.then_some("best"))} data-value={run.typed.clone()}>
                <th scope="row">
                    { swatch(style) }<span class="letter">{ letter(index) }</span>{ &run.typed }
                    if is_best {
                        <span class="badge">{ "Best" }</span>
                    }
                </th>
                <td class="score">
                    <span>{ accuracy.map(format::percent) }{ " " }{ remark.map(term) }</span>
                    { bar(accuracy.unwrap_or_default()) }
                </td>
                for (name, figure) in FIGURES.into_iter().zip(figures) {
                    <td class="number" data-label={name}>{ figure.unwrap_or_else(|| "–".into()) }</td>
                }
                <td class="use">
                    if remark.is_none() {
                        { self.use_button(index, "small", false) }
                    }
                </td>
            </tr>
        }
    }

    /// Draws the button that gives the net a run's value. It keeps the focus once that is done.
    fn use_button(&self, index: usize, class: &'static str, is_long: bool) -> Html {
        let run = &self.sweep.runs[index];
        let own = self.build.draft.pointer(self.sweep.setting.pointer());
        let is_used = own.is_some_and(|own| *own == run.value || own.is_number() && own.as_f64() == run.value.as_f64());
        let text = match (is_used, is_long) {
            (true, true) => "The net has this value".into(),
            (true, false) => "In use".into(),
            (false, true) => format!("Use {}", self.sweep.setting.with_value(&run.typed)),
            (false, false) => "Use".to_owned(),
        };
        let name = (!is_long).then(|| format!("{text}: {}", run.typed));
        let onclick = (!is_used).then(|| self.send.reform(move |_| SweepAction::Use(index)));
        html! { <button {class} aria-label={name} aria-disabled={is_used.to_string()} {onclick}>{ text }</button> }
    }
}
