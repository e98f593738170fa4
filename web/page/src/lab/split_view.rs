//! A split on the page: the choice of its two lanes, and its verdict, charts and table.

use std::rc::Rc;

use derby_protocol::split::{Split, SplitPoint};
use yew::prelude::*;

use super::action::LabAction;
use super::split;
use crate::race::{Overview, Race};
use crate::ui::axis::Axis;
use crate::ui::chart::{Chart, Curve, LANE_COLOURS, LineStyle};
use crate::ui::chart_view::ChartView;
use crate::ui::fields::Menu;
use crate::ui::format;
use crate::ui::legend::legend;

/// Past this ratio of the longest time to the shortest, a linear axis would flatten the part that matters.
const MOST_LINEAR_RATIO: f64 = 8.0;

/// `labels` differ wherever the menus can be on the page twice, since they give the menus their IDs.
pub(super) fn menus(
    labels: [&'static str; 2],
    chosen: &[Option<String>; 2],
    races: Overview,
    send: &Callback<LabAction>,
) -> Html {
    let mut offers = split::candidates(races);
    offers.sort_by_key(|offer| offer.index);
    let options: Vec<_> = offers.into_iter().map(|offer| (offer.lane.clone(), offer.lane)).collect();
    let halves = split::pair(chosen, races).into_iter().flatten().zip(labels).enumerate();
    html! {
        <div class="pair">
            for (half, (offer, label)) in halves {
                <Menu {label} options={options.clone()} value={offer.lane} choose={send.reform(move |lane| LabAction::ChooseHalf(half, lane))} />
            }
        </div>
    }
}

/// `headings` has a heading for each lane's column.
pub(super) fn results(race: &Race, split: &Split, headings: Html, send: &Callback<LabAction>) -> Html {
    let points = split.points();
    let verdict = split.verdict().filter(|_| !race.is_live());
    let names = [0, 1].map(|half| race.lanes[half].name.as_str());
    let exactness = race.lanes.iter().map(|lane| lane.record.precision()).max().unwrap_or_default().exactness();
    let curve = |label: String, colour: usize, seconds: &dyn Fn(&SplitPoint) -> Option<f64>| {
        let place = |point| Some([SplitPoint::percent(point, 0), 1e3 * seconds(point).filter(|&time| time > 0.0)?]);
        Curve { label, style: LineStyle::Lane(colour), points: points.iter().filter_map(place).collect() }
    };
    let own_colour = (0..).find(|&colour| race.lanes.iter().all(|lane| lane.index % LANE_COLOURS != colour));
    let mut together =
        chart(vec![curve("Both together".into(), own_colour.unwrap_or_default(), &|at| Some(at.seconds))]);
    if let Some(verdict) = &verdict {
        together.levels.push(("faster device alone", 1e3 * verdict.alone.seconds));
        together.marks.push((None, verdict.shared.percent(0)));
    }
    let stages = race.lanes.iter().enumerate().flat_map(|(half, lane)| {
        [
            curve(format!("{}: product", lane.name), lane.index, &|at| Some(at.timings[half].multiply_seconds)),
            curve(format!("{}: copies", lane.name), lane.index + LANE_COLOURS, &|at| at.timings[half].copy_seconds()),
        ]
    });
    let stages = chart(stages.filter(|curve| !curve.points.is_empty()).collect());
    let view = |id: &'static str, title: &'static str, chart: Chart| {
        let save = (!race.is_live() && !chart.is_empty())
            .then(|| (format!("Save chart: {title}").into(), send.reform(move |()| LabAction::SaveChart(id))));
        let note = if chart.marks.is_empty() { "ms" } else { "ms, with a line at the best share" };
        let key = legend(&chart.curves);
        html! { <div><ChartView {id} {title} {note} unit="% of the rows on the first device" chart={Rc::new(chart)} {save} />{ key }</div> }
    };
    let role = |point: &SplitPoint| match &verdict {
        Some(verdict) if verdict.shared == *point => Some("best share"),
        Some(verdict) if verdict.alone == *point => Some("faster device alone"),
        _ => None,
    };
    html! {
        <>
            if let Some(verdict) = &verdict {
                <p class="finding">{ verdict.in_words(names) }</p>
            }
            if let Some(&SplitPoint { side, .. }) = points.first() {
                <p>{ format!("The matrices are {side}×{side}, and the first device is {}. Every share was checked, and {exactness}.", names[0]) }</p>
            }
            <div class="charts">
                { view("split-chart", "Time for the product", together) }
                { view("stages-chart", "Each device's part", stages) }
            </div>
            <div class="scroller" tabindex="0" role="group" aria-label="Split as a table">
                <table class="differences">
                    <thead>
                        <tr><th scope="col">{ "First device's rows" }</th>{ headings }<th scope="col">{ "Together" }</th></tr>
                    </thead>
                    <tbody>
                        for point in &points {
                            <tr>
                                <th scope="row">{ format!("{:.1}%", point.percent(0)) }</th>
                                { for (0..2).map(|half| cell(point, half)) }
                                <td>{ format::brief(point.seconds) }<small>{ role(point) }</small></td>
                            </tr>
                        }
                    </tbody>
                </table>
            </div>
        </>
    }
}

fn chart(curves: Vec<Curve>) -> Chart {
    let times = || curves.iter().flat_map(Curve::values);
    let [least, most] = [f64::min, f64::max].map(|pick| times().reduce(pick).unwrap_or(1.0));
    let y = if most > MOST_LINEAR_RATIO * least { Axis::logarithmic(least, most) } else { Axis::up_to(most) };
    Chart::new(curves, Axis::linear(0.0, 100.0), y)
}

fn cell(point: &SplitPoint, half: usize) -> Html {
    let timing = point.timings[half];
    let copies = match timing.send_seconds.zip(timing.fetch_seconds) {
        None => "copies included".into(),
        Some((0.0, 0.0)) => "no copies".into(),
        Some((to, from)) => format!("copies {} there, {} back", format::brief(to), format::brief(from)),
    };
    html! {
        <td>
            if point.rows[half] > 0 {
                { format::brief(timing.multiply_seconds) }<small>{ copies }</small>
            }
        </td>
    }
}
