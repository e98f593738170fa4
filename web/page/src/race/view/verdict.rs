//! A race's outcome in plain words: who won, by how much, where the time went, and whether the lanes agree.

use derby_protocol::race::Agreement;
use yew::prelude::*;

use crate::agents::RunState;
use crate::race::lane::Lane;
use crate::race::model::Race;
use crate::ui::chart::LineStyle;
use crate::ui::format;
use crate::ui::legend::line_class;

/// Draws how well the net has learnt, and whether the lanes agree, once a lane has finished and none is left to.
pub(crate) fn view(race: &Race) -> Html {
    let Some(first) = finished(race).next() else { return html! {} };
    let best = race.ranking().first().copied().unwrap_or(first);
    let reading = best.record.evaluations.last().map(|last| {
        format!(
            "The trained net reads {} of {} test images right, which it never trained on. ",
            format::percent(last.accuracy()),
            format::count(last.total as u64)
        )
    });
    html! { <p class="verdict" data-verdict="">{ reading }{ agreement(race) }</p> }
}

/// Draws where each finished lane's time went.
pub(super) fn time_bars(race: &Race) -> Html {
    let Some(longest) = finished(race).map(|lane| times(lane).iter().sum()).reduce(f64::max) else { return html! {} };
    html! {
        <ul class="times" aria-label="Where the time went">
            for lane in finished(race) {
                { time_bar(lane, longest) }
            }
        </ul>
    }
}

fn finished(race: &Race) -> impl Iterator<Item = &Lane> {
    race.lanes.iter().filter(|lane| !race.is_live() && lane.state() == RunState::Finished)
}

fn agreement(race: &Race) -> String {
    let standings = race.standings();
    let named = |wanted: fn(&Agreement) -> bool| {
        let lanes = race.lanes.iter().zip(&standings).filter(|(_, standing)| wanted(&standing.agreement));
        lanes.map(|(lane, _)| lane.name.clone()).reduce(|all, name| format!("{all}, {name}"))
    };
    let differing = named(|agreement| matches!(agreement, Agreement::Differs(_)));
    match (
        differing,
        named(|agreement| *agreement == Agreement::OtherSpecOrData),
        named(|agreement| *agreement == Agreement::Agrees),
    ) {
        (Some(lanes), ..) => {
            format!("The lanes do not agree: the first losses of {lanes} differ, so one of them computes wrongly.")
        }
        (_, Some(lanes), _) => format!("{lanes} had another spec or other data, and cannot be compared."),
        _ if named(|agreement| matches!(agreement, Agreement::AgreesLoosely(_))).is_some() => {
            "The lanes agree, with a looser tolerance for those that are not in float32.".into()
        }
        (.., Some(_)) => "The lanes agree: they did the same arithmetic.".into(),
        _ => String::new(),
    }
}

/// Returns a lane's seconds of set-up, training and evaluation.
fn times(lane: &Lane) -> [f64; 3] {
    [
        lane.record.started.as_ref().map_or(0.0, |started| started.setup_seconds),
        lane.record.train_seconds,
        lane.record.eval_seconds,
    ]
}

fn time_bar(lane: &Lane, longest: f64) -> Html {
    let times = times(lane);
    let percent = |seconds: f64| format!("{:.2}%", 100.0 * seconds.max(0.0) / longest.max(f64::EPSILON));
    let [setup, training, evaluation] = times.map(format::seconds);
    html! {
        <li class={line_class(LineStyle::Lane(lane.index))}>
            <b>{ &lane.name }</b>
            <svg class="bar" aria-hidden="true">
                for (index, class) in ["set-up", "training", "evaluation"].into_iter().enumerate() {
                    <rect {class} height="100%" x={percent(times[..index].iter().sum())} width={percent(times[index])} />
                }
            </svg>
            <small>{ format!("{setup} set-up, {training} training, {evaluation} evaluation") }</small>
        </li>
    }
}
