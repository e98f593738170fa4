//! A sweep's charts, with one curve for each value.

use std::rc::Rc;

use yew::prelude::*;

use crate::race::plot::XAxis;
use crate::sweep::state::{Outcome, Sweep};
use crate::ui::axis::Axis;
use crate::ui::chart::{Chart, Curve, LineStyle};
use crate::ui::chart_view::{ChartView, Sketch};

/// Returns how the run with this index is drawn, which is as it lies over the race's charts.
pub(super) fn style(index: usize) -> LineStyle {
    LineStyle::Earlier(index, 0)
}

/// `outcomes` has what each of the sweep's runs has come to so far.
pub(super) fn view(sweep: Option<&Sweep>, outcomes: &[Option<&Outcome>]) -> Html {
    let curves = |points: &dyn Fn(&Outcome) -> Vec<[f64; 2]>| -> Vec<_> {
        let runs = sweep.iter().flat_map(|sweep| &sweep.runs).zip(outcomes).enumerate();
        let curves = runs.filter_map(|(index, (run, outcome))| {
            Some(Curve { label: run.typed.clone(), style: style(index), points: points((*outcome)?) })
        });
        curves.collect()
    };
    let losses = curves(&|outcome| outcome.losses.clone());
    let accuracies = curves(&|outcome| outcome.accuracies.clone());
    let end = losses.iter().chain(&accuracies).filter_map(|curve| Some(curve.points.last()?[0])).fold(0.0, f64::max);
    let extreme = |curves: &[Curve], pick: fn(f64, f64) -> f64| curves.iter().flat_map(Curve::values).reduce(pick);
    let loss_axis =
        Axis::logarithmic(extreme(&losses, f64::min).unwrap_or(1.0), extreme(&losses, f64::max).unwrap_or(1.0));
    let accuracy_axis = Axis::percent(extreme(&accuracies, f64::min).unwrap_or_default());
    let [loss, accuracy] = [(losses, loss_axis), (accuracies, accuracy_axis)]
        .map(|(curves, y)| Rc::new(Chart::new(curves, Axis::linear(0.0, end), y)));
    let unit = sweep.map_or(XAxis::Steps, Sweep::along).unit();
    html! {
        <div class="charts">
            <ChartView title="Test accuracy" note="percent" {unit} chart={accuracy} sketch={Sketch::rising("The best value ends highest.")} />
            <ChartView title="Training loss" note="log scale" {unit} chart={loss} sketch={Sketch::falling("A good value falls quickly and steadily.")} />
        </div>
    }
}
