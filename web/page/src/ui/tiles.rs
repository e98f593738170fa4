//! A sheet of tiles, painted pixel for pixel.

use derby_studio::Sheet;
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};
use yew::prelude::*;

/// The colour of a tile's zero.
const ZERO: [f32; 3] = [16.0, 20.0, 31.0];
/// The colours of a signed tile's lowest and highest. Blue and orange are told apart by nearly everyone.
const ENDS: [[f32; 3]; 2] = [[86.0, 180.0, 255.0], [255.0, 176.0, 59.0]];

#[derive(PartialEq, Properties)]
pub(crate) struct TilesProps {
    pub sheet: Sheet,
    pub label: AttrValue,
}

#[component]
pub(crate) fn Tiles(TilesProps { sheet, label }: &TilesProps) -> Html {
    html! {
        <span class="tiles" role="img" aria-label={label}>
            for shades in sheet.shades.chunks_exact((sheet.side * sheet.side).max(1)) {
                <Tile shades={shades.to_vec()} side={sheet.side} is_signed={sheet.is_signed} />
            }
        </span>
    }
}

#[derive(PartialEq, Properties)]
struct TileProps {
    shades: Vec<u8>,
    side: usize,
    is_signed: bool,
}

#[component]
fn Tile(TileProps { shades, side, is_signed }: &TileProps) -> Html {
    let canvas = use_node_ref();
    let node = canvas.clone();
    let side = *side as u32;
    let colours = shades.iter().flat_map(|&shade| colour(shade, *is_signed)).collect::<Vec<_>>();
    use_effect(move || {
        let pen = node.cast::<HtmlCanvasElement>().and_then(|canvas| canvas.get_context("2d").ok()?);
        if let Some((pen, image)) = pen.zip(ImageData::new_with_u8_clamped_array(Clamped(&colours), side).ok()) {
            let _ = pen.unchecked_into::<CanvasRenderingContext2d>().put_image_data(&image, 0.0, 0.0);
        }
    });
    html! { <canvas ref={canvas} width={side.to_string()} height={side.to_string()} /> }
}

fn colour(shade: u8, is_signed: bool) -> [u8; 4] {
    let (end, strength) = if is_signed {
        (ENDS[usize::from(shade > 128)], f32::from(shade.abs_diff(128)) / 127.0)
    } else {
        ([255.0; 3], f32::from(shade) / 255.0)
    };
    let [red, green, blue] = [0, 1, 2].map(|part| (ZERO[part] + (end[part] - ZERO[part]) * strength) as u8);
    [red, green, blue, 255]
}
