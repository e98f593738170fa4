//! A lesson's text.

use derby_protocol::catalogue::Prose;
use yew::prelude::*;

pub(super) fn view(prose: &[Prose]) -> Html {
    prose.iter().map(part).collect()
}

fn part(prose: &Prose) -> Html {
    let (tag, inside) = match prose {
        Prose::Text(text) => return text.into(),
        Prose::Code(text) => return html! { <code>{ text }</code> },
        Prose::Link(address, inside) if address.starts_with("http") => {
            return html! { <a href={address.clone()} target="_blank" rel="noreferrer">{ view(inside) }</a> };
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
    html! { <@{tag}>{ view(inside) }</@> }
}
