//! The Lessons view: a card for each lesson.

use derby_protocol::catalogue::{Catalogue, Lesson, Prose};
use yew::prelude::*;

use super::prose;
use crate::lessons::action::LessonAction;
use crate::lessons::state::LessonsState;
use crate::ui::{focus, format};

pub(crate) fn view(
    catalogue: &Catalogue,
    lessons: &LessonsState,
    is_racing: bool,
    send: &Callback<LessonAction>,
) -> Html {
    let item = |(index, lesson): (usize, &Lesson)| {
        let id = lesson.id.clone();
        let onclick = send.reform(move |_| {
            focus::focus_soon("lesson");
            LessonAction::Open(id.clone())
        });
        let mut parts = lesson.introduction.iter();
        let cover = parts
            .find_map(|part| if let Prose::Picture(picture) = part { Some(prose::image(picture, "")) } else { None });
        html! {
            <li class="card">
                <div class="cover" aria-hidden="true">{ cover.unwrap_or_else(|| (index + 1).into()) }</div>
                <h3>{ format!("{}. {}", index + 1, lesson.title) }</h3>
                <p>{ &lesson.goal }</p>
                <div class="title">
                    <button class="small" aria-label={format!("Set up {}", lesson.title)} disabled={is_racing} {onclick}>{ "Set up" }</button>
                    if lessons.has_finished(lesson) {
                        <span class="done">{ "✓ Finished" }</span>
                    }
                </div>
            </li>
        }
    };
    html! {
        <div class="curriculum">
            <h2>{ "Lessons" }</h2>
            <p class="goal">
                { "Each is a short experiment: read a little, make a guess, and watch real training check it." }
                { is_racing.then_some(" A lesson can be set up once the race is over or stopped.") }
            </p>
            if catalogue.lessons.is_empty() {
                <p class="empty">{ "The lessons did not load. Reload the page." }</p>
            }
            <ol>{ for catalogue.lessons.iter().enumerate().map(item) }</ol>
            for problem in &catalogue.problems {
                <p class="problem">{ format!("A lesson is left out. {}", format::sentence(problem)) }</p>
            }
            for warning in &catalogue.warnings {
                <p class="problem">{ warning }{ "." }</p>
            }
        </div>
    }
}
