//! The Lessons tab.

use derby_protocol::catalogue::{Catalogue, Lesson};
use yew::prelude::*;

use crate::lessons::action::LessonAction;
use crate::ui::{focus, format};

pub(crate) fn view(catalogue: &Catalogue, is_racing: bool, send: &Callback<LessonAction>) -> Html {
    let item = |lesson: &Lesson| {
        let id = lesson.id.clone();
        let onclick = send.reform(move |_| {
            focus::focus_soon("lesson");
            LessonAction::Open(id.clone())
        });
        html! {
            <li>
                <div><b>{ &lesson.title }</b><small>{ &lesson.goal }</small></div>
                <button class="small" aria-label={format!("Set up {}", lesson.title)} disabled={is_racing} {onclick}>{ "Set up" }</button>
            </li>
        }
    };
    html! {
        <>
            if catalogue.lessons.is_empty() {
                <p class="empty">{ "The lessons did not load. Reload the page." }</p>
            }
            if is_racing {
                <small>{ "A lesson can be set up once the race is over or stopped." }</small>
            }
            <ol class="syllabus">{ for catalogue.lessons.iter().map(item) }</ol>
            for problem in &catalogue.problems {
                <p class="problem">{ format!("A lesson is left out. {}", format::sentence(problem)) }</p>
            }
        </>
    }
}
