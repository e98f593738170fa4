//! Draws the state. Each part borrows it for one call, so long series are never copied.

mod agents;
mod charts;
mod format;
mod results;
mod setup;
mod status;

use std::rc::Rc;

use yew::prelude::*;

use crate::io::Store;
use crate::model::action::Action;

/// Lanes' colours and dashes repeat after this many; `assets/style.css` has them.
const LANE_STYLES: usize = 6;

#[derive(PartialEq, Properties)]
pub(crate) struct AppProps {
    pub store: Rc<Store>,
}

#[component]
pub(crate) fn App(AppProps { store }: &AppProps) -> Html {
    let redraw = use_force_update();
    use_effect_with(Rc::clone(store), move |store| store.on_change(Callback::from(move |()| redraw.force_update())));
    let send = use_callback(Rc::clone(store), |action: Action, store| store.dispatch(action));
    let state = store.state();
    html! {
        <>
            <header>
                <h1>{ "Digit Derby" }</h1>
                <p>{ "One neural network learns to read handwritten digits on several devices. Same weights, same images, same order: only the speed should differ." }</p>
            </header>
            <main>
                { setup::view(&state, &send) }
                <div class="race">
                    { status::view(&state, &send) }
                    { charts::view(&state, &send) }
                    { results::view(&state, &send) }
                </div>
                { agents::view(&state, &send) }
            </main>
            <footer>
                { "MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under CC BY-SA 3.0. " }
                { "The WebGPU lane has been tested on a software GPU only, and the CPU engine not on AVX-512 or Arm." }
            </footer>
        </>
    }
}

fn lane_class(index: usize) -> String {
    format!("lane-{}", index % LANE_STYLES)
}

/// A piece of a lane's line.
fn swatch(index: usize) -> Html {
    html! { <svg class={classes!("swatch", lane_class(index))} viewBox="0 0 28 10" aria-hidden="true"><path class="line" d="M2 5H26" /></svg> }
}
