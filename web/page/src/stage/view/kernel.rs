//! A convolution's kernel, sliding over its input and writing the output pixel by pixel.

use derby_spec::net::Shape;
use derby_studio::{Closeup, Palette, Sheet};
use gloo_timers::callback::Interval;
use web_sys::{Element, HtmlInputElement};
use yew::prelude::*;

use crate::ui::tiles::Tiles;
use crate::ui::{motion, term, term_for};

/// How long the kernel stays in each place.
const PLACE_MS: u32 = 140;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Geometry {
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
    pub input: Shape,
    pub output: Shape,
}

impl Geometry {
    /// Returns the row and column of the kernel's corner, which lie outside the input where it covers the padding.
    fn corner(self, place: usize) -> [isize; 2] {
        [place / self.output.columns, place % self.output.columns]
            .map(|at| (at * self.stride) as isize - self.padding as isize)
    }

    /// Returns what the kernel covers at a place. `input` may be thinned out.
    fn patch(self, input: &Sheet, place: usize) -> Sheet {
        let [top, left] = self.corner(place);
        let zero = if input.palette == Palette::Signed { 128 } else { 0 };
        let shade = |channel: usize, at: usize| {
            let row = usize::try_from(top + (at / self.kernel) as isize).ok().filter(|&row| row < self.input.rows)?;
            let column =
                usize::try_from(left + (at % self.kernel) as isize).ok().filter(|&at| at < self.input.columns)?;
            let row = channel * input.rows + row * input.rows / self.input.rows;
            input.shades.get(row * input.columns + column * input.columns / self.input.columns).copied()
        };
        let channels = 0..input.palette.channels();
        let shades = channels
            .flat_map(|channel| (0..self.kernel * self.kernel).map(move |at| shade(channel, at).unwrap_or(zero)));
        Sheet {
            rows: self.kernel,
            columns: self.kernel,
            shades: shades.collect(),
            palette: input.palette,
            ..Sheet::default()
        }
    }
}

#[derive(PartialEq, Properties)]
pub(super) struct KernelProps {
    pub geometry: Geometry,
    pub closeup: Closeup,
    /// Whether it must not move by itself, since that would take time from a lane.
    pub is_still: bool,
}

#[component]
pub(super) fn SlidingKernel(KernelProps { geometry, closeup, is_still }: &KernelProps) -> Html {
    let geometry = *geometry;
    let Geometry { kernel, input, output, .. } = geometry;
    let places = output.area();
    let position = use_mut_ref(|| output.rows / 4 * output.columns);
    let redraw = use_force_update();
    let filter = use_state(|| 0);
    let is_sliding = use_state(|| !motion::is_reduced());
    let frame = use_node_ref();
    let go_to = {
        let position = position.clone();
        Callback::from(move |place: Option<usize>| {
            position.replace_with(|now| place.unwrap_or(*now + 1));
            redraw.force_update();
        })
    };
    let advance = go_to.clone();
    use_effect_with(*is_sliding && !is_still, move |&moves| {
        let interval = moves.then(|| Interval::new(PLACE_MS, move || advance.emit(None)));
        move || drop(interval)
    });
    let put = {
        let is_sliding = is_sliding.setter();
        go_to.reform(move |place: usize| {
            is_sliding.set(false);
            Some(place)
        })
    };
    let node = frame.clone();
    let onpointerdown = put.reform(move |event: PointerEvent| {
        let Some(bounds) = node.cast::<Element>().map(|frame| frame.get_bounding_client_rect()) else { return 0 };
        let along = |offset: f64, length: f64, count: usize| ((offset / length * count as f64) as usize).min(count - 1);
        let row = along(f64::from(event.client_y()) - bounds.top(), bounds.height(), output.rows);
        row * output.columns + along(f64::from(event.client_x()) - bounds.left(), bounds.width(), output.columns)
    });
    let oninput =
        put.reform(|event: InputEvent| event.target_unchecked_into::<HtmlInputElement>().value_as_number() as usize);

    let filters = closeup.filters.clone().unwrap_or_default();
    let count = filters.tiles().count();
    let chosen = (*filter).min(count.saturating_sub(1));
    let place = *position.borrow() % places;
    let [top, left] = geometry.corner(place).map(|at| at.to_string());
    let [row, column] = [place / output.columns, place % output.columns];
    let unwritten = format!("M{} {row}H{}V{}H0V{}H{}Z", column + 1, output.columns, output.rows, row + 1, column + 1);
    let view_box = |shape: Shape| format!("0 0 {} {}", shape.columns, shape.rows);
    let is_one_of_many = input.channels > closeup.input.palette.channels();
    let toggle = {
        let is_sliding = is_sliding.clone();
        move |_| is_sliding.set(!*is_sliding)
    };
    html! {
        <div class="stages kernel" data-place={place.to_string()}>
            <figure class="large">
                <figcaption>{ if is_one_of_many { format!("One of {} inputs", input.channels) } else { "The input".into() } }</figcaption>
                <div ref={frame} {onpointerdown}>
                    <Tiles sheet={closeup.input.clone()} label="The convolution's input" />
                    <svg viewBox={view_box(input)} aria-hidden="true"><rect x={left} y={top} width={kernel.to_string()} height={kernel.to_string()} /></svg>
                </div>
            </figure>
            <div class="product">
                <figure><figcaption>{ "This patch" }</figcaption><Tiles sheet={geometry.patch(&closeup.input, place)} label="The patch under the kernel" /></figure>
                <span class="sign">{ "×" }</span>
                <figure><figcaption>{ "The " }{ term("kernel") }</figcaption><Tiles sheet={filters.tile(chosen).unwrap_or_default()} label="The kernel" /></figure>
                <small>{ if is_one_of_many { "Each input has a kernel. All their products add up to one pixel." } else { "Their products add up to one pixel." } }</small>
                <div class="sizer">
                    <button class="small" onclick={toggle}>{ if *is_sliding { "Hold" } else { "Slide" } }</button>
                    <input type="range" min="0" max={(places - 1).to_string()} value={place.to_string()} aria-label="The kernel's place" {oninput} />
                </div>
            </div>
            <figure class="large">
                <figcaption>{ "Its " }{ term("feature map") }</figcaption>
                <div>
                    <Tiles sheet={closeup.output.tile(chosen).unwrap_or_default()} label="The kernel's feature map" />
                    <svg viewBox={view_box(output)} aria-hidden="true"><path d={unwritten} /><rect x={column.to_string()} y={row.to_string()} width="1" height="1" /></svg>
                </div>
            </figure>
            <figure class="choice">
                <figcaption>{ "Choose a " }{ term_for("filter", "kernel") }</figcaption>
                <div>
                    for index in 0..count {
                        <button aria-label={format!("Filter {}", index + 1)} aria-pressed={(index == chosen).to_string()} onclick={let filter = filter.setter(); move |_| filter.set(index)}>
                            <Tiles sheet={filters.tile(index).unwrap_or_default()} label={format!("Filter {}", index + 1)} />
                        </button>
                    }
                </div>
            </figure>
        </div>
    }
}
