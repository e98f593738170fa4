//! A set's size in words, and its classes with some images of each.

use derby_spec::DataSize;
use derby_spec::net::Shape;
use derby_studio::Examples;
use yew::prelude::*;

use crate::data::state::ClassNames;
use crate::ui::controls::bar;
use crate::ui::format;
use crate::ui::tiles::Tiles;

pub(super) fn sizes(size: DataSize, [channels, rows, columns]: [usize; 3]) -> String {
    format!(
        "{} training and {} test images, in {} classes · {}",
        format::count(size.train as u64),
        format::count(size.test as u64),
        format::count(size.classes as u64),
        Shape::image(channels, rows, columns)
    )
}

/// Draws the examples of a set that has this many classes. If nothing was counted, no counts are shown.
pub(super) fn view(examples: &Examples, names: ClassNames, classes: usize) -> Html {
    let most = examples.iter().map(|([train, _], _)| *train).max().filter(|&most| most > 0);
    html! {
        <>
            if examples.len() < classes {
                <small>{ format!("These are the first {} classes.", examples.len()) }</small>
            }
            <ul class="classes lane-0">
                for (class, ([train, test], images)) in examples.iter().enumerate() {
                    <li>
                        <div>
                            <b>{ names.of(class) }</b>
                            if most.is_some() {
                                <span title="Training images + test images">{ format!(" {} + {}", format::count(*train as u64), format::count(*test as u64)) }</span>
                            }
                            { most.map(|most| bar(*train as f64 / most as f64)) }
                        </div>
                        <Tiles sheet={images.clone()} label={format!("Images of class {}", names.of(class))} />
                    </li>
                }
            </ul>
        </>
    }
}
