//! The preview of augmentation.

use yew::prelude::*;

use crate::build::augmentation::is_augmented;
use crate::build::state::BuildState;
use crate::shell::Loadable;
use crate::ui::tiles::Tiles;
use crate::ui::with_terms;

pub(super) fn view(build: &BuildState) -> Html {
    if is_augmented(&build.draft) {
        pictures(build)
    } else {
        html! {}
    }
}

/// Draws the latest preview, which may be of a lesson's run and not of the draft.
pub(crate) fn pictures(build: &BuildState) -> Html {
    match &build.augmentation.pictures {
        Loadable::Idle => html! {},
        Loadable::Loading => html! { <small>{ "Fetching some images for a preview…" }</small> },
        Loadable::Failed(problem) => {
            html! { <small class="caution">{ format!("There is no preview: {problem}.") }</small> }
        }
        Loadable::Loaded(pictures) => html! {
            <div class="augmented">
                <small>{ with_terms("The first [training images], each with what the net sees of it in five [epochs].") }</small>
                for (index, picture) in pictures.iter().enumerate() {
                    <div>
                        <Tiles sheet={picture.image.clone()} label={format!("Training image {index}")} />
                        { "→" }
                        <Tiles sheet={picture.windows.clone()} label={format!("Training image {index}, augmented")} />
                    </div>
                }
            </div>
        },
    }
}
