//! The line of advice, with the button that applies its fix.

use derby_spec::Spec;
use yew::prelude::*;

use super::diagnosis::{self, Fix};
use crate::build::draft::{self, Edit};
use crate::build::{BuildAction, BuildState};
use crate::race::{Overview, Race};
use crate::shell::Locks;
use crate::ui::with_terms;

/// Draws the advice on the race on the page, once that is over. Most races get none.
pub(crate) fn view(races: Overview, build: &BuildState, locks: &Locks, edit: &Callback<BuildAction>) -> Html {
    let race = races.race.current.as_ref().filter(|race| race.has_ended() && races.race.upcoming.is_empty());
    let Some((race, advice)) = race.and_then(|race| Some((race, diagnosis::of_race(race)?))) else { return html! {} };
    let button = offer(&advice.fix, race, build, locks).map(|offer| {
        let change = Edit::Set(advice.fix.pointer.into(), advice.fix.value.clone());
        let is_taken = offer == Offer::Taken;
        let onclick = (!is_taken).then(|| edit.reform(move |_| BuildAction::Edit(change.clone())));
        // The same button stays, so that the keyboard's focus does.
        let text = if is_taken { "Changed: now press Start" } else { &advice.fix.label };
        html! { <button class="small" aria-disabled={is_taken.to_string()} aria-live="polite" {onclick}>{ text }</button> }
    });
    html! {
        <p class="advice" data-advice={format!("{:?}", advice.reason)}>
            <span>{ with_terms(&advice.text) }</span>
            { button }
        </p>
    }
}

/// How a fix stands to the net in the editor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Offer {
    Open,
    Taken,
}

/// Returns `None` if the fix is locked, or if the editor has gone on to a net that it was not meant for.
pub(super) fn offer(fix: &Fix, race: &Race, build: &BuildState, locks: &Locks) -> Option<Offer> {
    let raced = race.plan.spec();
    let next = build.spec()?;
    let kind = |spec: &Spec| std::mem::discriminant(&spec.optimizer());
    let mut fixed = build.draft.clone();
    draft::apply(&mut fixed, Edit::Set(fix.pointer.into(), fix.value.clone()));
    if raced.net() != next.net() || kind(raced) != kind(next) || locks.forbids(&build.draft, &fixed) {
        return None;
    }
    Some(if draft::plan_of(&fixed)?.spec() == next { Offer::Taken } else { Offer::Open })
}
