/// A `SpecError` says why a spec was refused: where, what is wrong, and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct SpecError {
    place: String,
    problem: String,
}

impl SpecError {
    pub(crate) fn new(place: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { place: place.into(), problem: problem.into() }
    }

    /// Returns the index of the layer that causes it, if one does, or of the outermost residual around that.
    pub fn layer(&self) -> Option<usize> {
        self.layer_path()?.split('.').next()?.parse().ok()
    }

    /// Returns the path of the layer that causes it, such as `3.layers.0`, if one does.
    pub fn layer_path(&self) -> Option<&str> {
        self.place.strip_prefix("layer ")?.split(' ').next()
    }

    /// Returns what is wrong and the cure, without the place.
    pub fn problem(&self) -> &str {
        &self.problem
    }
}

/// The place of a problem that belongs to no single field.
pub(crate) const WHOLE_SPEC: &str = "spec";

pub(crate) fn layer_place(path: &str, kind: &str) -> String {
    format!("layer {path} ({kind})")
}

/// Users' text for a message: short, and free of control characters.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 40;
    let printable = |c: char| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c };
    let mut short: String = text.chars().take(LONGEST).map(printable).collect();
    if text.chars().nth(LONGEST).is_some() {
        short.push('…');
    }
    short
}
