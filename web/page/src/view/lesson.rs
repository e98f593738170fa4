//! The open lesson's card, and the Lessons tab.

use derby_protocol::catalogue::{Lesson, Measure};
use yew::prelude::*;

use super::{button, format, prose, tabs, wording};
use crate::model::action::Action;
use crate::model::state::State;
use crate::model::study::{Check, StudyAction};

pub(super) fn card(state: &State, send: &Callback<Action>) -> Html {
    let (study, send) = (&state.study, send.reform(Action::Study));
    let Some(lesson) = &study.lesson else { return html! {} };
    let choice = |(index, text): (usize, &str)| {
        let held = study.check.as_ref().is_some_and(|check| check.right.contains(&index));
        html! {
            <label class={classes!("check", held.then_some("held"))}>
                <input type="radio" name="guess" checked={study.guess == Some(index)} onchange={send.reform(move |_| StudyAction::Guess(index))} />
                { text.to_owned() }{ held.then_some(" ✓") }
            </label>
        }
    };
    let run = send.reform(|_| {
        tabs::element("race").inspect(|race| race.scroll_into_view());
        StudyAction::Run
    });
    html! {
        <section class="card lesson" aria-labelledby="lesson" data-lesson={lesson.id.clone()}>
            <div class="title">
                <h2 id="lesson" tabindex="-1">{ &lesson.title }</h2>
                { button("Leave the lesson", &send, || StudyAction::Leave) }
            </div>
            <p class="goal">{ &lesson.goal }</p>
            <div class="halves">
                <div class="prose">{ prose::view(&lesson.introduction) }</div>
                <div>
                    <fieldset class="wager" disabled={study.is_running || study.check.is_some()}>
                        <legend>{ &lesson.guess.question }</legend>
                        { for study.choices().into_iter().enumerate().map(choice) }
                    </fieldset>
                    <div class="row heading">
                        <button class="primary" aria-describedby="lesson-hint" disabled={study.guess.is_none() || !state.can_start_some_spec()} onclick={run}>{ "Run the lesson" }</button>
                        if study.check.is_some() {
                            { button("Guess again", &send, || StudyAction::StartOver) }
                        }
                        <small id="lesson-hint">{ wording::lesson(state) }</small>
                    </div>
                    <div aria-live="polite">{ study.check.as_ref().map(|check| outcome(lesson, check, study.guess)) }</div>
                    { study.check.as_ref().map(|check| timings(lesson, check)) }
                </div>
            </div>
            if study.check.is_some() {
                <div class="prose explanation">{ prose::view(&lesson.explanation) }</div>
            }
        </section>
    }
}

fn outcome(lesson: &Lesson, check: &Check, guess: Option<usize>) -> Html {
    let (measure, held) = (lesson.guess.measure, guess.is_some_and(|guess| check.right.contains(&guess)));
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
    html! {
        <div class="outcome" data-check={if held { "held" } else { "missed" }}>
            <p><b>{ if held { "Your guess held." } else { "The run says otherwise." } }</b></p>
            <dl class="facts">
                for (index, (name, value)) in check.figures.iter().enumerate() {
                    <div><dt>{ name }</dt><dd>{ figure(index, *value) }</dd></div>
                }
            </dl>
            if check.figures.is_empty() {
                <p>{ "No GPU lane was measured beside a CPU lane, so nothing could overtake." }</p>
            }
        </div>
    }
}

/// Only the last of several runs is in the table of results.
fn timings(lesson: &Lesson, check: &Check) -> Html {
    html! {
        if check.timings.len() > 1 {
            <table class="differences timings">
                <tr><th scope="col">{ "Run" }</th><th scope="col">{ "Time" }</th><th scope="col">{ "Images/s" }</th></tr>
                for ((name, _), timing) in lesson.runs.iter().zip(&check.timings) {
                    <tr>
                        <th scope="row">{ name }</th>
                        <td>{ format::seconds(timing.seconds) }</td>
                        <td>{ timing.images_per_second.map_or("–".into(), |speed| format::count(speed.round() as u64)) }</td>
                    </tr>
                }
            </table>
        }
    }
}

pub(super) fn list(state: &State, send: &Callback<Action>) -> Html {
    let item = |lesson: &Lesson| {
        let id = lesson.id.clone();
        let onclick = send.reform(move |_| {
            tabs::focus_soon("lesson");
            Action::Study(StudyAction::Open(id.clone()))
        });
        html! {
            <li>
                <div><b>{ &lesson.title }</b><small>{ &lesson.goal }</small></div>
                <button class="small" aria-label={format!("Set up {}", lesson.title)} disabled={state.is_racing()} {onclick}>{ "Set up" }</button>
            </li>
        }
    };
    html! {
        <>
            if state.catalogue.lessons.is_empty() {
                <p class="empty">{ "The lessons did not load. Reload the page." }</p>
            }
            if state.is_racing() {
                <small>{ "A lesson can be set up once the race is over or stopped." }</small>
            }
            <ol class="syllabus">{ for state.catalogue.lessons.iter().map(item) }</ol>
            for problem in &state.catalogue.problems {
                <p class="problem">{ format!("A lesson is left out. {}", format::sentence(problem)) }</p>
            }
        </>
    }
}
