//! Draws the state. Each part borrows it for one call, so long series are never copied.

mod agents;
mod build;
mod chart;
mod charts;
mod compare;
mod data;
mod deleted;
mod draw;
mod fields;
mod format;
mod keep;
mod lab;
mod layers;
mod lesson;
mod mistakes;
mod pad;
mod prose;
mod results;
mod room;
mod setup;
mod status;
mod tabs;
mod tiles;
mod verdict;
pub(crate) mod wording;

use std::rc::Rc;

use derby_protocol::catalogue::Part;
use yew::prelude::*;

use crate::io::{Pick, Store};
use crate::model::action::Action;
use crate::model::chart::{Curve, LANE_COLOURS, Mark};
use crate::model::state::State;

/// A file input's change, with what its files are meant as.
type Picker = Callback<(Event, Pick)>;

#[derive(PartialEq, Properties)]
pub(crate) struct AppProps {
    pub store: Rc<Store>,
}

#[component]
pub(crate) fn App(AppProps { store }: &AppProps) -> Html {
    let redraw = use_force_update();
    use_effect_with(Rc::clone(store), move |store| store.on_change(Callback::from(move |()| redraw.force_update())));
    let send = use_callback(Rc::clone(store), |action: Action, store| store.dispatch(action));
    let pick: Picker = use_callback(Rc::clone(store), |(event, pick), store| store.pick(&event, Some(pick)));
    let state = store.state();
    let projected = room::teacher::view(&state, &send);
    html! {
        <>
            <header>
                <h1>{ "Digit Derby" }</h1>
                <p>{ "One neural network learns to read handwritten digits on several devices. Same weights, same images, same order: only the speed should differ." }</p>
                if state.is_teacher() {
                    { room::teacher::switch(&state, &send) }
                }
            </header>
            <main class={projected.is_some().then_some("projected")}>
                { projected.clone().unwrap_or_else(|| playground(&state, &send, &pick)) }
                { status::notice(&state, &send) }
            </main>
            <footer>
                { "MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under CC BY-SA 3.0. " }
                { "The WebGPU lanes have been tested on a software GPU only, and the CPU engine not on AVX-512 or Arm." }
            </footer>
        </>
    }
}

fn playground(state: &State, send: &Callback<Action>, pick: &Picker) -> Html {
    html! {
        <>
            <div class="race">
                { room::participant::view(state, send) }
                { lesson::card(state, send) }
                { status::view(state, send) }
                // A lesson in the lab has no use for empty charts between itself and its figures.
                if state.race.is_some() || state.study.lesson.as_ref().is_none_or(|lesson| lesson.lab.is_none()) {
                    { results::view(state, send) }
                    { charts::view(state, send) }
                }
            </div>
            <div class="side">
                { setup::view(state, send) }
                { guarded(state, Part::Agents, agents::view(state, send)) }
            </div>
            { tabs::view(state, send, pick) }
        </>
    }
}

/// Controls that a lesson or a link may lock or hide.
fn guarded(state: &State, part: Part, controls: Html) -> Html {
    match part {
        _ if state.study.hides(part) => html! {},
        _ if state.study.locks(part) => {
            html! { <fieldset class="guard" disabled=true title="Locked by the lesson">{ controls }</fieldset> }
        }
        _ => controls,
    }
}

fn mark_class(mark: Mark) -> String {
    match mark {
        Mark::Lane(index @ ..LANE_COLOURS) => format!("lane-{index}"),
        Mark::Lane(index) => format!("lane-{} dash-{}", index % LANE_COLOURS, index / LANE_COLOURS % 3),
        Mark::Earlier(race, lane) => format!("earlier earlier-{race} dash-{}", lane % 3),
    }
}

/// A piece of a line.
fn swatch(mark: Mark) -> Html {
    html! { <svg class={classes!("swatch", mark_class(mark))} viewBox="0 0 28 10" aria-hidden="true"><path class="line" d="M2 5H26" /></svg> }
}

fn legend(curves: &[Curve]) -> Html {
    html! {
        <ul class="legend">
            for curve in curves {
                <li>{ swatch(curve.mark) }{ &curve.label }</li>
            }
        </ul>
    }
}

/// A small button that sends one action.
fn button<A: 'static>(text: impl Into<AttrValue>, send: &Callback<A>, action: impl Fn() -> A + 'static) -> Html {
    html! { <button class="small" onclick={send.reform(move |_| action())}>{ text.into() }</button> }
}

/// A bar from 0 to 1, in the colour of the lane around it.
fn bar(fraction: f64) -> Html {
    html! { <svg class="bar" aria-hidden="true"><rect height="100%" width={format!("{:.1}%", 100.0 * fraction.clamp(0.0, 1.0))} /></svg> }
}
