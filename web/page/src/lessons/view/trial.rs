//! The lesson's question, the button that runs it, and how far its runs are.

use derby_protocol::catalogue::Lesson;
use derby_protocol::room::Poll;
use yew::prelude::*;

use crate::lessons::action::LessonAction;
use crate::lessons::state::LessonsState;
use crate::race::Overview;
use crate::ui::controls::button;
use crate::ui::{focus, format};

/// The ID of what holds the question and the views beside it.
pub(super) const ID: &str = "trial";

pub(super) fn view(
    lessons: &LessonsState,
    lesson: &Lesson,
    races: Overview,
    is_in_room_race: bool,
    poll: Option<&Poll>,
    send: &Callback<LessonAction>,
) -> Html {
    // The room's card has the whole spread, also for a screen reader, but it may be scrolled out of view.
    let class = |text: &str| {
        let tally = poll.filter(|poll| poll.lesson == lesson.id)?.choices.iter().find(|tally| tally.text == text)?;
        Some(html! { <small aria-hidden="true">{ format::counted(tally.guesses?, "vote") }</small> })
    };
    let choice = |(index, text): (usize, &str)| {
        let held = lessons.check.as_ref().is_some_and(|check| check.right.contains(&index));
        html! {
            <label class={classes!(held.then_some("held"))}>
                <input type="radio" name="guess" checked={lessons.guess == Some(index)} onchange={send.reform(move |_| LessonAction::Guess(index))} />
                { text.to_owned() }{ held.then_some(" ✓") }{ class(text) }
            </label>
        }
    };
    let run = send.reform(|_| {
        focus::element(ID).inspect(|trial| trial.scroll_into_view());
        LessonAction::Run
    });
    html! {
        <div class="wager">
            <fieldset disabled={lessons.is_running() || lessons.check.is_some()}>
                <legend>{ &lesson.guess.question }</legend>
                <div class="choices">{ for lesson.choices().into_iter().enumerate().map(choice) }</div>
            </fieldset>
            <div class="row heading">
                <button class="primary" aria-describedby="lesson-hint" disabled={lessons.guess.is_none() || !races.can_start()} onclick={run}>{ "Run the lesson" }</button>
                if lessons.check.is_some() {
                    { button("Guess again", send, || LessonAction::StartOver) }
                }
                <div class="progress">
                    <small id="lesson-hint">{ hint(lessons, races, is_in_room_race) }{ progress(lessons, races).map(|(words, _)| words) }</small>
                    if let Some((_, done)) = progress(lessons, races) {
                        <progress aria-label="The lesson's runs" value={format!("{done:.3}")} />
                    }
                </div>
            </div>
        </div>
    }
}

/// Says which of the lesson's runs is on, and what share of all of them is done.
pub(crate) fn progress(lessons: &LessonsState, races: Overview) -> Option<(String, f64)> {
    let lesson = lessons.lesson.as_ref().filter(|lesson| lessons.is_running() && lesson.lab.is_none())?;
    let race = races.race.current.as_ref()?;
    let index = lesson.runs.iter().position(|(name, _)| *name == race.name)?;
    let steps: usize = race.lanes.iter().map(|lane| lane.record.losses.len()).sum();
    let done = steps as f64 / (race.plan.total_steps() * race.lanes.len()).max(1) as f64;
    let runs = lesson.runs.len();
    let words = if runs > 1 { format!(" Run {} of {runs}: {}", index + 1, race.name) } else { String::new() };
    Some((words, (index as f64 + done) / runs as f64))
}

/// Says why the lesson cannot be run now, or else what became of its last try.
pub(crate) fn hint(lessons: &LessonsState, races: Overview, is_in_room_race: bool) -> &'static str {
    match &races.race.current {
        _ if lessons.guess.is_none() => "Make your guess first.",
        Some(race) if lessons.is_running() && race.is_live() && race.looks_paused() => "It is paused.",
        _ if lessons.is_running() && races.is_racing() => "It is running.",
        _ if is_in_room_race && races.is_racing() => "Wait until the room's race is over.",
        Some(race) if race.is_live() => "A race is on. Wait for its end, or stop it.",
        _ if races.is_racing() => "The device lab is measuring. Wait for its end, or stop it.",
        _ if !races.agents.is_settled() => "The page is still looking for devices.",
        _ if !races.can_start() => "Tick at least one lane, below the lesson.",
        _ if lessons.is_running() => "It is waiting for an agent that is out of reach.",
        _ if lessons.was_cut_short => {
            "Not every run came to its end, so your guess is not checked yet. Run the lesson again."
        }
        _ => "",
    }
}
