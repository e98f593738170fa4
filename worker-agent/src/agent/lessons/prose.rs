//! Markdown as a tree that the page can draw, in which HTML is only text.

use derby_protocol::catalogue::Prose;
use pulldown_cmark::{Event, Parser, Tag};

use super::figures::Figures;

/// How deep quotes and lists may nest. Deeper ones are flattened.
const DEEPEST: usize = 12;

/// A link to an address with this start is a term of art.
const TERM: &str = "term:";

/// Returns what comes before the first rule, and what comes after it.
pub(super) fn parse(markdown: &str, figures: &mut Figures) -> [Vec<Prose>; 2] {
    let mut introduction = None;
    let mut current = Vec::new();
    let mut open = Vec::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(tag) => open.push((tag, std::mem::take(&mut current))),
            Event::End(_) => {
                let Some((tag, before)) = open.pop() else { break };
                let inside = std::mem::replace(&mut current, before);
                current.extend(if open.len() < DEEPEST { wrapped(tag, inside, figures) } else { inside });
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

fn wrapped(tag: Tag, inside: Vec<Prose>, figures: &mut Figures) -> Vec<Prose> {
    vec![match tag {
        Tag::Paragraph | Tag::HtmlBlock => return paragraphs(inside),
        Tag::Image { dest_url, title, .. } => match figures.add(plain(&inside).trim(), &dest_url, &title) {
            Some(figure) => figure,
            None => return inside,
        },
        Tag::Link { dest_url, title, .. } if dest_url.starts_with(TERM) => {
            let text = plain(&inside);
            let name = Some(&dest_url[TERM.len()..]).filter(|name| !name.is_empty()).unwrap_or(&text);
            let name = name.to_lowercase().replace('-', " ");
            Prose::Term { text, name, meaning: Some(title.to_string()).filter(|meaning| !meaning.is_empty()) }
        }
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

/// Makes a paragraph, or several if figures stand in it, since those are blocks of their own.
fn paragraphs(inside: Vec<Prose>) -> Vec<Prose> {
    let mut blocks = Vec::new();
    for part in inside {
        match (blocks.last_mut(), part) {
            (_, figure @ (Prose::Picture(_) | Prose::Live(..))) => blocks.push(figure),
            (Some(Prose::Paragraph(words)), part) => words.push(part),
            (Some(_), Prose::Text(text)) if text.trim().is_empty() => {}
            (_, part) => blocks.push(Prose::Paragraph(vec![part])),
        }
    }
    blocks
}

/// Returns the words of a link or of an image, without their styles.
fn plain(prose: &[Prose]) -> String {
    let words = |part: &Prose| match part {
        Prose::Text(text) | Prose::Code(text) | Prose::Term { text, .. } => text.clone(),
        Prose::Strong(inside) | Prose::Emphasis(inside) | Prose::Link(_, inside) => plain(inside),
        _ => String::new(),
    };
    prose.iter().map(words).collect()
}
