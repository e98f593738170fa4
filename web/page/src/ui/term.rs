//! Marks terms of art. [`tooltip`](super::tooltip) shows their meanings.

use yew::prelude::*;

use super::glossary::meaning;

/// Draws a term that explains itself on hover, focus or tap. Text that the glossary lacks stays plain.
///
/// It takes the keyboard's focus, so it does not belong inside a button or a link.
pub(crate) fn term(text: &str) -> Html {
    term_for(text, text)
}

/// Draws text that stands for a term without spelling it, as `optimizer.lr` does for the learning rate.
pub(crate) fn term_for(text: &str, term: &str) -> Html {
    marked(text, term, Some("0"))
}

/// Draws a term with a meaning that a lesson's author has given it.
pub(crate) fn term_with_meaning(text: &str, meaning: &str) -> Html {
    html! { <span class="term" tabindex="0" aria-description={meaning.to_owned()}>{ text }</span> }
}

/// Draws a term in a control's label. The control's focus shows its meaning, so it adds no stop for the Tab key.
pub(crate) fn label_term(text: &str) -> Html {
    label_for_term(text, text)
}

/// Draws a label that stands for a term, as `p` does for dropout.
pub(super) fn label_for_term(text: &str, term: &str) -> Html {
    marked(text, term, None)
}

/// Draws the page's own prose, in which `[brackets]` mark the terms.
pub(crate) fn with_terms(prose: &str) -> Html {
    let parts = prose.split(['[', ']']).enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { term(part) } else { part.into() }).collect()
}

fn marked(text: &str, term: &str, tabindex: Option<&'static str>) -> Html {
    match meaning(term) {
        Some(meaning) => html! { <span class="term" {tabindex} aria-description={meaning}>{ text }</span> },
        None => text.into(),
    }
}
