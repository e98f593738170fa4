//! The report's text and tables, as GitHub's Markdown.

use super::text::one_line;
use crate::document::{Block, Cell, Column, Document, Plot, Table};
use crate::numbers;

pub(crate) fn markdown(document: &Document) -> String {
    let mut parts = vec![format!("# {}", escaped(&document.title)), escaped(&document.subtitle), "## Verdict".into()];
    parts.extend(document.findings.iter().map(|finding| escaped(finding)));
    for section in &document.sections {
        parts.push(format!("## {}", escaped(&section.heading)));
        parts.extend(section.blocks.iter().flat_map(block));
    }
    parts.join("\n\n") + "\n"
}

fn block(block: &Block) -> Vec<String> {
    // Nothing can end an indented block from inside one line.
    let code = |text: &String| format!("    {}", one_line(text));
    match block {
        Block::Text(text) => vec![escaped(text)],
        Block::Notes(notes) => notes.iter().map(|note| escaped(note)).collect(),
        Block::Table(content) => vec![table(content)],
        Block::Bars(_) => Vec::new(),
        Block::Plots(plots) => {
            plots.iter().filter(|plot| !plot.is_doubling).map(|plot| table(&samples(plot))).collect()
        }
        Block::Commands(commands) => commands.iter().map(code).collect(),
        Block::Listing(heading, text) => vec![escaped(heading), code(text)],
    }
}

/// Gives a few points of each curve, since Markdown cannot draw it.
fn samples(plot: &Plot) -> Table {
    let rows = plot.lines.iter().map(|(series, points)| {
        let point = |quarter: usize| {
            let index = points.len().saturating_sub(1) * quarter / 4;
            let is_new = quarter == 4 || index < points.len().saturating_sub(1) * (quarter + 1) / 4;
            let &(x, y) = points.get(index).filter(|_| is_new)?;
            let x = if x.fract() == 0.0 { numbers::count(x as u64) } else { numbers::figure(x) };
            Some(Cell::with_detail(numbers::figure(y), format!("{}: {x}", plot.x_label.to_lowercase())))
        };
        [Cell::from(&series.name)]
            .into_iter()
            .chain((0..=4).map(|quarter| point(quarter).unwrap_or_default()))
            .collect()
    });
    let columns = ["First", "A quarter", "Half", "Three quarters", "Last"].map(Column::figures);
    Table::new([Column::words(&plot.title)].into_iter().chain(columns), rows)
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let (headings, rules) = table
        .columns
        .iter()
        .map(|column| match column {
            Column::Words(heading) => (escaped(heading), "---".to_owned()),
            Column::Figures(heading) => (escaped(heading), "---:".to_owned()),
        })
        .unzip();
    let cell = |cell: &Cell| match (cell.text.is_empty(), cell.detail.is_empty()) {
        (true, _) => "–".into(),
        (false, true) => escaped(&cell.text),
        (false, false) => escaped(&format!("{} ({})", cell.text, cell.detail)),
    };
    let rows = table.rows.iter().map(|row| row.iter().map(cell).collect());
    [headings, rules].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
}

/// Escapes whatever could begin emphasis, code, HTML, a link, a formula, a cell or a list.
fn escaped(text: &str) -> String {
    let text = one_line(text);
    let text = text.trim();
    let mut escaped = String::new();
    for (at, letter) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + letter.len_utf8()..]);
        let is_markup = match letter {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '#' | '&' | '~' | '$' | '@' => true,
            '-' | '+' | '=' => at == 0 && !after.starts_with(|next: char| next.is_ascii_digit()),
            ':' => after.starts_with("//"),
            '.' if before.ends_with("www") => true,
            '.' | ')' => {
                before.bytes().all(|byte| byte.is_ascii_digit()) && (after.is_empty() || after.starts_with(' '))
            }
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([letter]));
    }
    escaped
}
