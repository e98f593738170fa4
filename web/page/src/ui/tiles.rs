//! A sheet of tiles, painted pixel for pixel.

use derby_studio::{Palette, Sheet};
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
            for shades in sheet.tiles() {
                <Tile pixels={pixels(shades, sheet.palette)} rows={sheet.rows} columns={sheet.columns} />
            }
        </span>
    }
}

#[derive(PartialEq, Properties)]
struct TileProps {
    /// Red, green, blue and alpha.
    pixels: Vec<[u8; 4]>,
    rows: usize,
    columns: usize,
}

#[component]
fn Tile(TileProps { pixels, rows, columns }: &TileProps) -> Html {
    let canvas = use_node_ref();
    let node = canvas.clone();
    let bytes = pixels.concat();
    let width = *columns as u32;
    use_effect(move || {
        let pen = node.cast::<HtmlCanvasElement>().and_then(|canvas| canvas.get_context("2d").ok()?);
        if let Some((pen, image)) = pen.zip(ImageData::new_with_u8_clamped_array(Clamped(&bytes), width).ok()) {
            let _ = pen.unchecked_into::<CanvasRenderingContext2d>().put_image_data(&image, 0.0, 0.0);
        }
    });
    html! { <canvas ref={canvas} width={columns.to_string()} height={rows.to_string()} /> }
}

fn pixels(shades: &[u8], palette: Palette) -> Vec<[u8; 4]> {
    let area = shades.len() / palette.channels();
    let blend =
        |end: [f32; 3], strength: f32| [0, 1, 2].map(|part| (ZERO[part] + (end[part] - ZERO[part]) * strength) as u8);
    let pixel = |at: usize| {
        let shade = shades[at];
        let [red, green, blue] = match palette {
            Palette::Grey => blend([255.0; 3], f32::from(shade) / 255.0),
            Palette::Signed => blend(ENDS[usize::from(shade > 128)], f32::from(shade.abs_diff(128)) / 127.0),
            Palette::Colour => [shade, shades[area + at], shades[2 * area + at]],
        };
        [red, green, blue, 255]
    };
    (0..area).map(pixel).collect()
}
