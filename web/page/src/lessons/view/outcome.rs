//! How the reader's guess did.

use derby_protocol::catalogue::{Lesson, Measure};
use yew::prelude::*;

use crate::lessons::check::{Check, Timing};
use crate::ui::format;

/// Draws the verdict, and each run's result. Of several runs it also gives each one's time and speed.
pub(super) fn view(lesson: &Lesson, check: &Check, guess: Option<usize>) -> Html {
    let measure = lesson.guess.measure;
    let held = guess.is_some_and(|guess| check.right.contains(&guess));
    let figure = |index: usize, value: Option<f64>| match (measure, value) {
        (Measure::Crossover, None) => "never ahead, as far as was measured".into(),
        (_, None) => "diverged".into(),
        (Measure::Accuracy, Some(value)) => format!("{} right", format::percent(value)),
        (Measure::TestLoss, Some(value)) => format!("a test loss of {value:.3}"),
        (Measure::Seconds, Some(value)) => format::seconds(value),
        (Measure::ImagesPerSecond, Some(value)) => format!("{} images/s", format::count(value as u64)),
        (Measure::Crossover, Some(side)) => format!("ahead from {side}×{side}"),
        (_, Some(ratio)) if index == lesson.runs.len() => format!("{ratio:.1} times"),
        (_, Some(seconds)) => format!("{} a step", format::brief(seconds)),
    };
    let timing = |index: usize| check.timings.get(index).filter(|_| check.timings.len() > 1).map(timing_in_words);
    html! {
        <div class="outcome" data-check={if held { "held" } else { "missed" }}>
            <p><b>{ if held { "Your guess held." } else { "The run says otherwise." } }</b></p>
            <dl>
                for (index, (name, value)) in check.figures.iter().enumerate() {
                    <div><dt>{ name }</dt><dd>{ figure(index, *value) }</dd>
                        if let Some(timing) = timing(index) {
                            <dd class="timing">{ timing }</dd>
                        }
                    </div>
                }
            </dl>
            if check.figures.is_empty() {
                <p>{ "No GPU lane was measured beside a CPU lane, so nothing could overtake." }</p>
            }
        </div>
    }
}

fn timing_in_words(timing: &Timing) -> String {
    let speed = timing.images_per_second.map(|speed| format!(", {} images/s", format::count(speed.round() as u64)));
    format::seconds(timing.seconds) + &speed.unwrap_or_default()
}
