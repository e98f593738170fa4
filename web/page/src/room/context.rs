//! What the room's reducer may read and use of the rest of the page.

use crate::lessons::{self, LessonsState};

/// The teacher drives a participant's page, so this is the lessons and all that a lesson can drive.
pub(crate) struct Context<'a> {
    /// Whether the site is a workshop's.
    pub is_workshop: bool,
    pub lessons: &'a mut LessonsState,
    pub page: lessons::Context<'a>,
}
