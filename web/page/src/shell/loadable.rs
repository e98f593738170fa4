//! A value that arrives some time after it was asked for.

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Loadable<T> {
    /// Nobody has asked for it yet.
    #[default]
    Idle,
    Loading,
    Loaded(T),
    Failed(String),
}

impl<T> Loadable<T> {
    /// Marks an idle value as loading. Returns whether it was idle, in which case the caller is to ask for it.
    pub(crate) fn begin(&mut self) -> bool {
        let is_idle = matches!(self, Self::Idle);
        if is_idle {
            *self = Self::Loading;
        }
        is_idle
    }
}
