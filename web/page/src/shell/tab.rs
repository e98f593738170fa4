//! The page's views, of which one is open at a time.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tab {
    #[default]
    Race,
    Inside,
    Mistakes,
    Build,
    Data,
    Sweep,
    History,
    Lab,
    Lessons,
}

impl Tab {
    /// All of them, in the order of the navigation.
    pub(crate) const ALL: [Self; 9] = [
        Self::Race,
        Self::Inside,
        Self::Mistakes,
        Self::Build,
        Self::Data,
        Self::Sweep,
        Self::History,
        Self::Lab,
        Self::Lessons,
    ];

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Race => "Race",
            Self::Inside => "Inside",
            Self::Mistakes => "Mistakes",
            Self::Build => "Build",
            Self::Data => "Data",
            Self::Sweep => "Sweep",
            Self::History => "History",
            Self::Lab => "Lab",
            Self::Lessons => "Lessons",
        }
    }
}
