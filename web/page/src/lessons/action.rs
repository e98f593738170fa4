//! What the reader can do with a lesson.

pub(crate) enum LessonAction {
    /// Opens the lesson with this ID, and sets up its net and its lanes.
    Open(String),
    /// Picks the choice at this index.
    Guess(usize),
    Run,
    /// Forgets the guess and the result.
    StartOver,
    /// Brings back what [`StartOver`](Self::StartOver) last forgot.
    UndoStartOver,
    Leave,
}
