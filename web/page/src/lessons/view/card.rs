//! The open lesson's card.

use derby_protocol::catalogue::{Lesson, Measure};
use yew::prelude::*;

use super::prose;
use crate::lessons::action::LessonAction;
use crate::lessons::check::Check;
use crate::lessons::state::LessonsState;
use crate::race::Overview;
use crate::ui::controls::button;
use crate::ui::{focus, format};

pub(crate) fn view(
    lessons: &LessonsState,
    races: Overview,
    is_in_room_race: bool,
    send: &Callback<LessonAction>,
) -> Html {
    let Some(lesson) = &lessons.lesson else { return html! {} };
    let choice = |(index, text): (usize, &str)| {
        let held = lessons.check.as_ref().is_some_and(|check| check.right.contains(&index));
        html! {
            <label class={classes!("check", held.then_some("held"))}>
                <input type="radio" name="guess" checked={lessons.guess == Some(index)} onchange={send.reform(move |_| LessonAction::Guess(index))} />
                { text.to_owned() }{ held.then_some(" ✓") }
            </label>
        }
    };
    let run = send.reform(|_| {
        focus::element("race").inspect(|race| race.scroll_into_view());
        LessonAction::Run
    });
    html! {
        <section class="card lesson" aria-labelledby="lesson" data-lesson={lesson.id.clone()}>
            <div class="title">
                <h2 id="lesson" tabindex="-1">{ &lesson.title }</h2>
                { button("Leave the lesson", send, || LessonAction::Leave) }
            </div>
            <p class="goal">{ &lesson.goal }</p>
            <div class="halves">
                <div class="prose">{ prose::view(&lesson.introduction) }</div>
                <div>
                    <fieldset class="wager" disabled={lessons.is_running() || lessons.check.is_some()}>
                        <legend>{ &lesson.guess.question }</legend>
                        { for lesson.choices().into_iter().enumerate().map(choice) }
                    </fieldset>
                    <div class="row heading">
                        <button class="primary" aria-describedby="lesson-hint" disabled={lessons.guess.is_none() || !races.can_start()} onclick={run}>{ "Run the lesson" }</button>
                        if lessons.check.is_some() {
                            { button("Guess again", send, || LessonAction::StartOver) }
                        }
                        <small id="lesson-hint">{ hint(lessons, races, is_in_room_race) }</small>
                    </div>
                    <div aria-live="polite">{ lessons.check.as_ref().map(|check| outcome(lesson, check, lessons.guess)) }</div>
                    { lessons.check.as_ref().map(|check| timings(lesson, check)) }
                </div>
            </div>
            if lessons.check.is_some() {
                <div class="prose explanation">{ prose::view(&lesson.explanation) }</div>
            }
        </section>
    }
}

fn outcome(lesson: &Lesson, check: &Check, guess: Option<usize>) -> Html {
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

/// Draws the times of a lesson's several runs, since only the last is in the table of results.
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

/// Says why the lesson cannot be run now, or else what became of its last try.
pub(crate) fn hint(lessons: &LessonsState, races: Overview, is_in_room_race: bool) -> &'static str {
    match &races.race.current {
        _ if lessons.guess.is_none() => "Make your guess first.",
        Some(race) if lessons.is_running() && race.is_live() && race.looks_paused() => "It is paused below.",
        _ if lessons.is_running() && races.is_racing() => "It is running below.",
        _ if is_in_room_race && races.is_racing() => "Wait until the room's race is over.",
        Some(race) if race.is_live() => "A race is on below. Wait for its end, or stop it.",
        _ if races.is_racing() => "The device lab is measuring. Wait for its end, or stop it.",
        _ if !races.agents.is_settled() => "The page is still looking for devices.",
        _ if !races.can_start() => "Tick at least one lane, under Lanes.",
        _ if lessons.is_running() => "It is waiting for an agent that is out of reach.",
        _ if lessons.was_cut_short => {
            "Not every run came to its end, so your guess is not checked yet. Run the lesson again."
        }
        _ => "",
    }
}

/// Draws a button for beside the race, which leads back to the card once the guess has been checked.
pub(crate) fn link(lessons: &LessonsState, is_racing: bool) -> Html {
    html! {
        if lessons.check.is_some() && !is_racing {
            <p><button class="small" onclick={|_| focus::focus_soon("lesson")}>{ "See how your guess did" }</button></p>
        }
    }
}
