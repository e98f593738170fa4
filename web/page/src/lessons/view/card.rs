//! The open lesson's card: its text on one side, and its question with the views to watch on the other.

use derby_protocol::catalogue::Lesson;
use derby_protocol::room::Poll;
use yew::prelude::*;

use super::prose::{self, Live};
use super::{outcome, trial};
use crate::lessons::action::LessonAction;
use crate::lessons::state::LessonsState;
use crate::race::Overview;
use crate::ui::controls::button;
use crate::ui::focus;

/// What the card may read of the rest of the page.
pub(crate) struct Context<'a> {
    /// The lessons that the site has.
    pub catalogue: &'a [Lesson],
    pub races: Overview<'a>,
    /// Whether the race on the page is a room's.
    pub is_in_room_race: bool,
    /// Whether a teacher chooses the reader's lessons.
    pub is_taught: bool,
    /// The class's guesses, as far as the reader may see them.
    pub poll: Option<&'a Poll>,
    pub live: Live<'a>,
}

pub(crate) fn view(lessons: &LessonsState, context: &Context, send: &Callback<LessonAction>) -> Html {
    let Some(lesson) = &lessons.lesson else { return html! {} };
    let Context { catalogue, races, live, .. } = *context;
    let place = catalogue.iter().position(|known| known.id == lesson.id);
    let next = place.and_then(|place| catalogue.get(place + 1)).filter(|_| !context.is_taught);
    html! {
        <section key={lesson.id.clone()} class="card lesson" aria-labelledby="lesson" data-lesson={lesson.id.clone()}>
            <div class="lesson-head">
                <div>
                    <h2 id="lesson" tabindex="-1">{ &lesson.title }</h2>
                    <p class="goal">{ place.map(|place| format!("Lesson {} of {}. ", place + 1, catalogue.len())) }{ &lesson.goal }</p>
                </div>
                { button("Leave the lesson", send, || LessonAction::Leave) }
            </div>
            <div class={classes!("lesson-body", lessons.check.is_some().then_some("checked"))}>
                <div class="prose introduction">{ prose::view(&lesson.introduction, live) }</div>
                <div class="trial" id={trial::ID}>
                    <div>
                        { trial::view(lessons, lesson, races, context.is_in_room_race, context.poll, send) }
                        <div class="watch">{ for lesson.watch.iter().map(|&view| prose::live_view(view, "", live)) }</div>
                    </div>
                </div>
                <div class="findings">
                    <div aria-live="polite">{ lessons.check.as_ref().map(|check| outcome::view(lesson, check, lessons.guess)) }</div>
                    if lessons.check.is_some() {
                        <div class="prose explanation">{ prose::view(&lesson.explanation, live) }</div>
                        { next.map(|next| next_lesson(next, races, send)) }
                    }
                </div>
            </div>
        </section>
    }
}

fn next_lesson(next: &Lesson, races: Overview, send: &Callback<LessonAction>) -> Html {
    let id = next.id.clone();
    let onclick = send.reform(move |_| {
        focus::focus_soon("lesson");
        LessonAction::Open(id.clone())
    });
    html! { <p class="row"><button disabled={races.is_racing()} {onclick}>{ "Next lesson: " }{ &next.title }</button></p> }
}
