//! A sweep's charts, with one curve for each value.

use std::rc::Rc;

use yew::prelude::*;

use crate::race::plot::{self, XAxis};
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
    let extreme = |pick: fn(f64, f64) -> f64| losses.iter().flat_map(Curve::values).reduce(pick).unwrap_or(1.0);
    let loss_axis = Axis::logarithmic(extreme(f64::min), extreme(f64::max));
    let loss = Rc::new(Chart::new(losses, Axis::linear(0.0, end), loss_axis));
    let accuracy = Rc::new(Chart {
        faint: curves(&|outcome| plot::climb(sweep.and_then(|sweep| sweep.first_accuracy), &outcome.accuracies)),
        levels: sweep.and_then(|sweep| Some(("chance", sweep.chance?))).into_iter().collect(),
        ..Chart::new(accuracies, Axis::linear(0.0, end), Axis::linear(0.0, 100.0))
    });
    let unit = sweep.map_or(XAxis::Steps, Sweep::along).unit();
    html! {
        <div class="charts">
            <ChartView title="Test accuracy" note="percent" {unit} chart={accuracy} sketch={Sketch::rising("The best value ends highest.")} />
            <ChartView title="Training loss" note="log scale, smoothed" {unit} chart={loss} sketch={Sketch::falling("A good value falls quickly and steadily.")} />
        </div>
    }
}
