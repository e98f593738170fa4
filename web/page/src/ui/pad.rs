//! The drawing pad, for mouse, touch, pen and keyboard.

use web_sys::Element;
use yew::prelude::*;

use super::drawing::Point;

const SIDE: f64 = 28.0;
const KEY_STEP: f64 = 2.0;

#[derive(PartialEq, Properties)]
pub(crate) struct PadProps {
    pub strokes: Vec<Vec<Point>>,
    /// It gets each point, and whether that begins a stroke.
    pub draw: Callback<(Point, bool)>,
    /// What a blank pad says.
    #[prop_or(AttrValue::Static("Draw a digit here"))]
    pub prompt: AttrValue,
}

/// Draws the pad. Its user provides an element with the ID `pad-keys`, which says how to draw by keyboard.
#[component]
pub(crate) fn Pad(PadProps { strokes, draw, prompt }: &PadProps) -> Html {
    // The pointer that is drawing, so that a resting palm is not; and the keyboard's pen, with whether it is down.
    let pad = use_node_ref();
    let pointer = use_mut_ref(|| None::<i32>);
    let pen = use_state(|| ([8.0, 6.0], false));
    let on_pointer = |is_first: bool| {
        let pad = pad.clone();
        let pointer = pointer.clone();
        let draw = draw.clone();
        Callback::from(move |event: PointerEvent| {
            let Some(pad) = pad.cast::<Element>() else { return };
            if is_first && event.button() == 0 && (pointer.borrow().is_none() || event.pointer_type() == "pen") {
                pointer.replace(Some(event.pointer_id()));
                let _ = pad.set_pointer_capture(event.pointer_id());
            }
            if *pointer.borrow() == Some(event.pointer_id()) {
                let bounds = pad.get_bounding_client_rect();
                let point = [
                    (f64::from(event.client_x()) - bounds.left()) / bounds.width(),
                    (f64::from(event.client_y()) - bounds.top()) / bounds.height(),
                ];
                draw.emit((point.map(|place| SIDE * place), is_first));
            }
        })
    };
    let down = on_pointer(true);
    let moved = on_pointer(false);
    let lift = Callback::from(move |event: PointerEvent| {
        pointer.borrow_mut().take_if(|id| *id == event.pointer_id());
    });
    let ([x, y], is_down) = *pen;
    let setter = pen.setter();
    let draw = draw.clone();
    let onkeydown = Callback::from(move |event: KeyboardEvent| {
        let (point, will_be_down) = match event.key().as_str() {
            "ArrowLeft" => ([x - KEY_STEP, y], is_down),
            "ArrowRight" => ([x + KEY_STEP, y], is_down),
            "ArrowUp" => ([x, y - KEY_STEP], is_down),
            "ArrowDown" => ([x, y + KEY_STEP], is_down),
            " " | "Enter" => ([x, y], !is_down),
            _ => return,
        };
        event.prevent_default();
        let point = point.map(|place| place.clamp(0.0, SIDE));
        setter.set((point, will_be_down));
        if will_be_down {
            draw.emit((point, !is_down));
        }
    });
    let path = |stroke: &Vec<Point>| {
        stroke[..1]
            .iter()
            .chain(stroke)
            .enumerate()
            .map(|(index, [x, y])| format!("{}{x:.2} {y:.2}", if index == 0 { 'M' } else { 'L' }))
            .collect::<String>()
    };
    html! {
        <div
            class="pad" ref={pad} tabindex="0" role="application" aria-label="Drawing pad" aria-describedby="pad-keys"
            onpointerdown={down} onpointermove={moved} onpointerup={lift.clone()} onpointercancel={lift} {onkeydown}
        >
            <svg viewBox="0 0 28 28" aria-hidden="true">
                if strokes.is_empty() {
                    <text x="14" y="14.5">{ prompt }</text>
                }
                <path d={strokes.iter().map(path).collect::<String>()} />
                <circle class={classes!(is_down.then_some("down"))} cx={x.to_string()} cy={y.to_string()} r="1" />
            </svg>
        </div>
    }
}
