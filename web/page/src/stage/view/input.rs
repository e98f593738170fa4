//! The diagram's start: the drawing pad, or the picture or test image that stands in for it.

use derby_studio::{Input, Sheet};
use yew::prelude::*;

use super::context::Context;
use super::{answers, column};
use crate::inspect::InspectAction;
use crate::stage::columns::Placed;
use crate::stage::reducer;
use crate::ui::controls::button;
use crate::ui::fields::{self, Files};
use crate::ui::pad::Pad;
use crate::ui::tiles::Tiles;

/// The most rows or columns of a picture that are drawn.
const PICTURE_SIDE: usize = 224;

/// Draws the pad with the net's answer, and none of the layers between.
pub(crate) fn with_answers(context: &Context) -> Html {
    html! { <div class="diagram short">{ view(context, &[]) }{ answers::view(context, None) }</div> }
}

/// `leading` are the small layers that take the image as it is.
pub(super) fn view(context: &Context, leading: &[Placed]) -> Html {
    let Some(spec) = context.spec() else { return html! {} };
    let pad = &context.inspect.pad;
    let shape = spec.image_shape();
    let is_drawn = context.stage.sample.is_none() && pad.is_drawn_on(shape);
    let picture = (!is_drawn).then(|| match reducer::input(context.stage, context.inspect, spec) {
        Input::Test(sample) => context.stage.test_images()?.images.tile(sample),
        Input::Image(image) => Some(Sheet::of_images_within(shape, &image, PICTURE_SIDE)),
        Input::Blank => None,
    });
    let can_draw = pad.fits(shape);
    let draw = context.send.inspect.reform(|(point, is_first)| InspectAction::Pen { point, is_first });
    html! {
        <div class="source">
            <b>{ if can_draw { "Draw here" } else { "A picture" } }</b>
            <div class={classes!("slate", (!is_drawn).then_some("covered"))}>
                if can_draw {
                    <Pad strokes={if is_drawn { pad.drawing.strokes.clone() } else { Vec::new() }} {draw} />
                    <small id="pad-keys" hidden=true>{ "By keyboard: the arrows move the pen, and Space lowers or lifts it." }</small>
                }
                if let Some(sheet) = picture.flatten() {
                    <Tiles {sheet} label="The diagram's input" />
                }
            </div>
            <div class="sizer">
                if can_draw {
                    { button("Clear", &context.send.inspect, || InspectAction::Wipe) }
                }
                { fields::file_button(if can_draw { "Picture" } else { "Choose a picture" }, Files::Picture, &context.send.picture) }
            </div>
            { column::chips(context, leading) }
        </div>
    }
}
