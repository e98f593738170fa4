//! Charts as inline SVG.

use maud::{Markup, html};

use super::axis::Axis;
use super::text::one_line;
use crate::document::{Bars, Plot, Series};
use crate::numbers;

/// The style sheet has so many colours, each with a dash of its own for a printer that has none.
const COLOURS: usize = 8;

/// A plot's picture, and the room for its labels.
const WIDTH: f64 = 360.0;
const HEIGHT: f64 = 150.0;
const LEFT: f64 = 44.0;
const RIGHT: f64 = 14.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = 30.0;

/// A line with more points than this has no dots.
const MOST_DOTS: usize = 24;

fn class(series: &Series) -> String {
    format!("c{}", series.colour % COLOURS)
}

pub(super) fn bars(chart: &Bars) -> Markup {
    let longest = chart.bars.iter().map(|(_, spread)| spread.most).fold(f64::MIN_POSITIVE, f64::max);
    let percent = |value: f64| format!("{:.2}%", (99.0 * (value / longest)).clamp(0.0, 99.0));
    html! {
        figure {
            figcaption { (chart.title) }
            div.bars {
                @for (series, spread) in &chart.bars {
                    @let [median, least, most] = [spread.median, spread.least, spread.most].map(percent);
                    span { (one_line(&series.name)) }
                    svg class=(class(series)) height="14" aria-hidden="true" {
                        rect width=(median) y="1" height="12" {}
                        @if spread.count > 1 {
                            g.error {
                                line x1=(least) x2=(most) y1="7" y2="7" {}
                                @for end in [&least, &most] { line x1=(end) x2=(end) y1="3" y2="11" {} }
                            }
                        }
                    }
                    span.figure { (numbers::figure(spread.median)) }
                }
            }
        }
    }
}

pub(super) fn plot(plot: &Plot) -> Markup {
    let points = || plot.lines.iter().flat_map(|(_, points)| points);
    let across = points().map(|&(x, _)| x);
    let across = if plot.is_doubling { Axis::doubling(across) } else { Axis::linear(across, true) };
    let up = Axis::linear(points().map(|&(_, y)| y), plot.is_doubling);
    let x = |value| format!("{:.1}", LEFT + across.place(value) * (WIDTH - LEFT - RIGHT));
    let y = |value| format!("{:.1}", HEIGHT - BOTTOM - up.place(value) * (HEIGHT - TOP - BOTTOM));
    html! {
        figure {
            figcaption { (plot.title) }
            svg.plot viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label={ (plot.title) " by " (plot.x_label) } {
                @for (value, label) in &up.ticks {
                    line.grid x1=(LEFT) x2=(WIDTH - RIGHT) y1=(y(*value)) y2=(y(*value)) {}
                    text x=(LEFT - 4.0) y=(y(*value)) dy="3" text-anchor="end" { (label) }
                }
                @for (value, label) in &across.ticks {
                    text x=(x(*value)) y=(HEIGHT - BOTTOM + 13.0) text-anchor="middle" { (label) }
                }
                text x=((LEFT + WIDTH - RIGHT) / 2.0) y=(HEIGHT - 4.0) text-anchor="middle" { (plot.x_label) }
                @for (series, points) in &plot.lines {
                    g class=(class(series)) {
                        polyline points={ @for &(at, value) in points { (x(at)) "," (y(value)) " " } } {}
                        @if points.len() <= MOST_DOTS {
                            @for &(at, value) in points { circle cx=(x(at)) cy=(y(value)) r="2.2" {} }
                        }
                    }
                }
            }
        }
    }
}

/// Names each line of some plots once.
pub(super) fn legend(plots: &[Plot]) -> Markup {
    let mut all: Vec<_> = plots.iter().flat_map(|plot| &plot.lines).map(|(series, _)| series).collect();
    all.sort_by_key(|series| (series.colour, &series.name));
    all.dedup();
    html! {
        ul.legend {
            @for series in all {
                li {
                    svg class=(class(series)) width="26" height="8" aria-hidden="true" { polyline points="0,4 26,4" {} }
                    (one_line(&series.name))
                }
            }
        }
    }
}
