//! What the user can do on the first screen, apart from racing, drawing and editing.

pub(crate) enum StageAction {
    /// The playback's present moment has been shown for long enough.
    Tick,
    /// Goes to the moment at this index, and stays there.
    Scrub(usize),
    /// Plays on from the present moment, or from the first if it is the last.
    Play,
    /// Watches the lane of this name.
    Watch(String),
    /// Feeds the diagram the test image at this index.
    Feed(usize),
    /// Opens the layer at this path, or with `None` goes back to the whole net.
    Open(Option<String>),
    /// The pointer or the focus is on the layer at this path, or has left it.
    Point(Option<String>),
    /// Shows the layers that can be added after the one at this path, or hides them again.
    ToggleOffers(String),
    /// Shows or hides the full table, the choice of lanes and the agents.
    ToggleDetails,
    Retry,
}
