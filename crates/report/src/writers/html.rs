//! One page that loads nothing and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts;
use super::text::one_line;
use crate::document::{Block, Column, Document, Table};

pub(crate) fn html(document: &Document) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (one_line(&document.title)) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                main {
                    h1 { (one_line(&document.title)) }
                    p.subtitle { (one_line(&document.subtitle)) }
                    section.verdict aria-label="Verdict" {
                        @for finding in &document.findings { p { (one_line(finding)) } }
                    }
                    @for section in &document.sections {
                        section {
                            h2 { (one_line(&section.heading)) }
                            @for part in &section.blocks { (block(part)) }
                        }
                    }
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Text(text) => p { (one_line(text)) },
            Block::Notes(notes) => { @for note in notes { p.note { (one_line(note)) } } },
            Block::Table(content) => (table(content)),
            Block::Bars(all) => div.charts { @for chart in all { (charts::bars(chart)) } },
            Block::Plots(plots) => div.together {
                div.charts { @for plot in plots { (charts::plot(plot)) } }
                (charts::legend(plots))
            },
            Block::Commands(commands) => { @for command in commands { pre { (one_line(command)) } } },
            Block::Listing(heading, text) => details { summary { (one_line(heading)) } pre { (one_line(text)) } },
        }
    }
}

fn table(table: &Table) -> Markup {
    let is_figures = |column: &Column| matches!(column, Column::Figures(_));
    html! {
        div.scroller tabindex="0" {
            table {
                thead {
                    tr {
                        @for column in &table.columns {
                            @let (Column::Words(heading) | Column::Figures(heading)) = column;
                            th.figure[is_figures(column)] scope="col" { (one_line(heading)) }
                        }
                    }
                }
                tbody {
                    @for row in &table.rows {
                        tr {
                            @for (cell, column) in row.iter().zip(&table.columns) {
                                td.figure[is_figures(column)] {
                                    @if cell.text.is_empty() { "–" } @else { (one_line(&cell.text)) }
                                    @if !cell.detail.is_empty() { " " small { (one_line(&cell.detail)) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
