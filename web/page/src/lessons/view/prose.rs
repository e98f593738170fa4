//! A lesson's text, with its pictures and its live views.

use derby_protocol::catalogue::{LiveView, Picture, Prose};
use yew::prelude::*;

use crate::ui::{term_for, term_with_meaning};

/// Draws one of the page's own views. `app` provides it, since only that knows every feature.
pub(super) type Live<'a> = &'a dyn Fn(LiveView) -> Html;

pub(super) fn view(prose: &[Prose], live: Live) -> Html {
    prose.iter().map(|each| part(each, live)).collect()
}

/// Draws a live view with its caption, unless the page has nothing to show for it.
pub(super) fn live_view(view: LiveView, caption: &str, live: Live) -> Html {
    let drawn = live(view);
    let name = serde_json::to_value(view).ok().and_then(|name| name.as_str().map(str::to_owned));
    html! {
        if drawn != Html::default() {
            <figure class="live" data-live-view={name}>
                { drawn }
                if !caption.is_empty() {
                    <figcaption>{ caption }</figcaption>
                }
            </figure>
        }
    }
}

/// Draws a picture. With its size, the text below it stays in place while it loads.
pub(super) fn image(picture: &Picture, alt: &str) -> Html {
    let [width, height] = [0, 1].map(|side| picture.size.map(|size| size[side].to_string()));
    let class = (!picture.has_dark_mode).then_some("on-white");
    html! { <img loading="lazy" src={picture.url.clone()} alt={alt.to_owned()} {width} {height} {class} /> }
}

fn part(prose: &Prose, live: Live) -> Html {
    let (tag, inside) = match prose {
        Prose::Text(text) => return text.into(),
        Prose::Code(text) => return html! { <code>{ text }</code> },
        Prose::Link(address, inside) if address.starts_with("http") => {
            return html! { <a href={address.clone()} target="_blank" rel="noreferrer">{ view(inside, live) }</a> };
        }
        Prose::Term { text, meaning: Some(meaning), .. } => return term_with_meaning(text, meaning),
        Prose::Term { text, name, .. } => return term_for(text, name),
        Prose::Live(view, caption) => return live_view(*view, caption, live),
        Prose::Picture(picture) => {
            return html! {
                <figure class="illustration">
                    { image(picture, &picture.alt) }
                    if !picture.caption.is_empty() {
                        <figcaption>{ &picture.caption }</figcaption>
                    }
                </figure>
            };
        }
        Prose::Listing(inside) => ("pre", inside),
        Prose::Paragraph(inside) => ("p", inside),
        Prose::Heading(inside) => ("h3", inside),
        Prose::Quote(inside) => ("blockquote", inside),
        Prose::Bullets(inside) => ("ul", inside),
        Prose::Numbers(inside) => ("ol", inside),
        Prose::Item(inside) => ("li", inside),
        Prose::Strong(inside) => ("strong", inside),
        Prose::Emphasis(inside) => ("em", inside),
        _ => return html! {},
    };
    html! { <@{tag}>{ view(inside, live) }</@> }
}
