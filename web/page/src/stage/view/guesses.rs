//! The test images with the net's guesses, and the one large figure.

use yew::prelude::*;

use super::context::Context;
use crate::shell::Loadable;
use crate::stage::action::StageAction;
use crate::stage::reducer::MOST_PARAMETERS;
use crate::ui::controls::button;
use crate::ui::tiles::Tiles;
use crate::ui::{focus, format, term, term_for};

/// A score on fewer images than this jumps about, so the lane's latest evaluation is shown instead.
const LEAST_SCORED: usize = 100;

/// Draws the card.
pub(crate) fn card(context: &Context) -> Html {
    let is_mnist = context.spec().is_none_or(|spec| spec.source().is_none() && spec.synthetic().is_none());
    html! {
        <section class="card learning" aria-labelledby="learning">
            <div class="heading">
                <h2 id="learning">{ if is_mnist { "Can it read handwriting?" } else { "Can it tell these apart?" } }</h2>
                <small>{ "Under each " }{ term("test image") }{ " is the net's guess." }</small>
            </div>
            { accuracy(context) }
            { images(context) }
        </section>
    }
}

pub(crate) fn accuracy(context: &Context) -> Html {
    let (fraction, total) = score(context).unzip();
    let classes = context.stage.net.as_ref().map_or(10, |net| net.plan.data().classes);
    let is_untrained = context.timeline().is_none_or(|timeline| timeline.now().weights.is_none())
        && context.spec().is_some_and(|spec| spec.init().is_none());
    let figure = fraction.map(|fraction| format!("{:.1}", 100.0 * fraction));
    html! {
        <p class="score" data-accuracy={fraction.map(|fraction| fraction.to_string())}>
            <b>{ figure.unwrap_or_else(|| "?".into()) }<span>{ "%" }</span></b>
            <span>
                { term_for("right", "accuracy") }
                { total.map(|total| format!(", of {}", format::count(total as u64))) }
                if is_untrained {
                    <small>{ "Untrained, so it guesses." }</small>
                } else {
                    <small>{ term("Chance") }{ format!(" is 1 in {}.", format::count(classes as u64)) }</small>
                }
            </span>
        </p>
    }
}

/// Returns the share of right answers, and how many images that is of. A lane's own evaluation counts most.
fn score(context: &Context) -> Option<(f64, usize)> {
    let stage = context.stage;
    let own = stage.scene.as_ref().map(|scene| &scene.score).filter(|score| score.total > 0);
    let evaluation = context.timeline().and_then(|timeline| {
        let step = if own.is_some() { stage.scene_step } else { timeline.now().step };
        let latest = timeline.lane.record.evaluations.iter().rfind(|evaluation| evaluation.step <= step)?;
        (latest.step == step || own.is_none_or(|own| own.total < LEAST_SCORED)).then_some(latest)
    });
    let own = own.map(|score| (score.correct as f64 / score.total as f64, score.total));
    evaluation.map(|evaluation| (evaluation.accuracy(), evaluation.total)).or(own)
}

/// Draws the images as one stop for Tab, within which the arrow keys move.
pub(crate) fn images(context: &Context) -> Html {
    let stage = context.stage;
    let Some(gallery) = stage.test_images() else {
        return match &stage.gallery {
            Loadable::Failed(problem) => failure(context, &format!("The test images cannot be shown: {problem}.")),
            _ if context.spec().is_none() => html! {},
            _ => html! { <p class="empty">{ "Reading the test images…" }</p> },
        };
    };
    let names = context.class_names();
    let count = gallery.labels.len().min(stage.net.as_ref().map_or(0, |net| net.plan.data().test));
    let image = |index: usize| {
        let label = names.of(gallery.labels[index]);
        let guess = stage.scene.as_ref().and_then(|scene| scene.score.guesses.get(index).copied());
        let is_right = guess.map(|guess| guess == gallery.labels[index]);
        let guess = guess.map(|guess| names.of(guess));
        let said = match (&guess, is_right) {
            (Some(_), Some(true)) => format!("A test image of {label}, guessed right"),
            (Some(guess), _) => format!("A test image of {label}, taken for {guess}"),
            (None, _) => format!("A test image of {label}"),
        };
        let onkeydown = move |event: KeyboardEvent| {
            if let Some((_, step)) =
                [("ArrowLeft", count - 1), ("ArrowRight", 1)].iter().find(|(key, _)| *key == event.key())
            {
                event.prevent_default();
                focus::sibling_button(&event, (index + step) % count);
            }
        };
        html! {
            <li data-right={is_right.map(|is_right| is_right.to_string())}>
                <button
                    title={said.clone()} aria-label={said} aria-pressed={(stage.sample == Some(index)).to_string()} {onkeydown}
                    tabindex={if index == stage.sample.unwrap_or(0) { "0" } else { "-1" }}
                    onclick={context.send.stage.reform(move |_| StageAction::Feed(index))}
                >
                    <Tiles sheet={gallery.images.tile(index).unwrap_or_default()} label={label} />
                    <span class="said">{ guess.unwrap_or_else(|| "?".into()) }</span>
                </button>
            </li>
        }
    };
    html! { <ol class={classes!("gallery", names.are_known().then_some("named"))}>{ for (0..count).map(image) }</ol> }
}

/// Says why the net is not being run, if it is not.
pub(super) fn obstacle(context: &Context) -> Option<Html> {
    if !context.races.agents.browser.has_simd {
        let text = "This browser is too old for WebAssembly SIMD, which looking inside a net needs. Update it.";
        return Some(html! { <p class="caution">{ text }</p> });
    }
    if context.spec()?.parameters() > MOST_PARAMETERS {
        let text = format!("The page draws no maps of a net with over {} parameters.", format::count(MOST_PARAMETERS));
        return Some(html! { <p class="caution">{ text }</p> });
    }
    Some(failure(context, &format!("The net cannot be shown at this step: {}.", context.stage.problem.as_ref()?)))
}

fn failure(context: &Context, text: &str) -> Html {
    html! { <p class="caution">{ text }{ " " }{ button("Look again", &context.send.stage, || StageAction::Retry) }</p> }
}
