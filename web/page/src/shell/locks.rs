//! The parts of the page that a lesson or a link has locked or hidden.

use derby_protocol::catalogue::Part;
use serde_json::Value;
use yew::prelude::*;

/// The parts that lie in a spec, each with its key there.
const IN_THE_SPEC: [(Part, &str); 8] = [
    (Part::Layers, "layers"),
    (Part::Optimizer, "optimizer"),
    (Part::Schedule, "schedule"),
    (Part::Schedule, "rate_changes"),
    (Part::Batch, "batch_size"),
    (Part::Epochs, "epochs"),
    (Part::Data, "data"),
    (Part::Data, "augment"),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Locks {
    pub locked: Vec<Part>,
    pub hidden: Vec<Part>,
}

impl Locks {
    pub(crate) fn hides(&self, part: Part) -> bool {
        self.hidden.contains(&part)
    }

    /// Returns whether a part cannot be changed, which is also true of a hidden one.
    pub(crate) fn locks(&self, part: Part) -> bool {
        self.hides(part) || self.locked.contains(&part)
    }

    /// Returns whether any part of the spec is locked. Presets and typed JSON then are too, as they can change anything.
    pub(crate) fn locks_some_of_the_spec(&self) -> bool {
        IN_THE_SPEC.iter().any(|&(part, _)| self.locks(part))
    }

    /// Returns whether two drafts differ in a locked part.
    pub(crate) fn forbids(&self, before: &Value, after: &Value) -> bool {
        IN_THE_SPEC.iter().any(|&(part, key)| self.locks(part) && before[key] != after[key])
    }

    /// Disables a part's controls if it is locked, and leaves them out if it is hidden.
    pub(crate) fn guard(&self, part: Part, controls: Html) -> Html {
        if self.hides(part) {
            html! {}
        } else if self.locks(part) {
            html! { <fieldset class="guard" disabled=true title="Locked by the lesson">{ controls }</fieldset> }
        } else {
            controls
        }
    }
}
