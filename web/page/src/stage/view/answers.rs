//! The bars at the diagram's end: how likely the net finds each class.

use yew::prelude::*;

use super::column;
use super::context::Context;
use crate::stage::columns::Column;
use crate::ui::controls::bar;

/// The most classes that get a bar. Of a set with more, these are the likeliest, in that order.
const MOST_BARS: usize = 10;

/// `last` is the net's last column, if that is the dense layer which gives the answers.
pub(super) fn view(context: &Context, last: Option<&Column>) -> Html {
    let names = context.class_names();
    let classes = context.stage.net.as_ref().map_or(0, |net| net.plan.data().classes);
    let known = context.stage.scene.as_ref().map(|scene| &scene.probabilities).filter(|all| all.len() == classes);
    let chance = |class: usize| known.map_or(0.0, |all| all[class]);
    let mut shown: Vec<_> = (0..classes).collect();
    shown.sort_by(|&a, &b| chance(b).total_cmp(&chance(a)));
    let best = shown.first().copied().filter(|&best| chance(best) > 0.0);
    shown.truncate(MOST_BARS);
    if classes <= MOST_BARS {
        shown.sort_unstable();
    }
    let title = html! { <b>{ "Its answer" }</b> };
    html! {
        <div class={classes!("answers", (names.are_known() || classes > 100).then_some("named"))} data-answer={best.map(|best| best.to_string())}>
            <p class="answer">
                { last.map_or(title.clone(), |last| column::opener(context, last.head(), "its answer, layer", "face", title)) }
                <strong aria-live={if context.races.is_racing() { "off" } else { "polite" }}>{ best.map(|best| names.of(best)) }</strong>
            </p>
            <ul>
                for class in shown {
                    <li class={classes!((best == Some(class)).then_some("best"))}>
                        <span title={names.of(class)}>{ names.of(class) }</span>
                        { bar(chance(class).into()) }
                        <span>{ known.map(|_| format!("{:.0}%", 100.0 * chance(class))) }</span>
                    </li>
                }
            </ul>
            { last.filter(|last| !last.tail().is_empty()).map(|last| column::chips(context, last.tail())) }
        </div>
    }
}
