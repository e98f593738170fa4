//! Markdown as a tree that the page can draw, in which HTML is only text.

use derby_protocol::catalogue::Prose;
use pulldown_cmark::{Event, Parser, Tag};

/// How deep quotes and lists may nest. Deeper ones are flattened.
const DEEPEST: usize = 12;

/// Returns what comes before the first rule, and what comes after it.
pub(super) fn parse(markdown: &str) -> [Vec<Prose>; 2] {
    let mut introduction = None;
    let mut current = Vec::new();
    let mut open = Vec::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(tag) => open.push((tag, std::mem::take(&mut current))),
            Event::End(_) => {
                let Some((tag, before)) = open.pop() else { break };
                let inside = std::mem::replace(&mut current, before);
                current.extend(if open.len() < DEEPEST { wrapped(tag, inside) } else { inside });
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                current.push(Prose::Text(text.to_string()))
            }
            Event::Code(text) => current.push(Prose::Code(text.to_string())),
            Event::SoftBreak | Event::HardBreak => current.push(Prose::Text(" ".into())),
            Event::Rule if open.is_empty() && introduction.is_none() => {
                introduction = Some(std::mem::take(&mut current))
            }
            _ => {}
        }
    }
    match introduction {
        Some(introduction) => [introduction, current],
        None => [current, Vec::new()],
    }
}

fn wrapped(tag: Tag, inside: Vec<Prose>) -> Vec<Prose> {
    vec![match tag {
        Tag::Paragraph | Tag::HtmlBlock => Prose::Paragraph(inside),
        Tag::Heading { .. } => Prose::Heading(inside),
        Tag::BlockQuote(_) => Prose::Quote(inside),
        Tag::CodeBlock(_) => Prose::Listing(inside),
        Tag::List(None) => Prose::Bullets(inside),
        Tag::List(Some(_)) => Prose::Numbers(inside),
        Tag::Item => Prose::Item(inside),
        Tag::Strong => Prose::Strong(inside),
        Tag::Emphasis => Prose::Emphasis(inside),
        Tag::Link { dest_url, .. } if ["http://", "https://"].iter().any(|scheme| dest_url.starts_with(scheme)) => {
            Prose::Link(dest_url.to_string(), inside)
        }
        _ => return inside,
    }]
}
