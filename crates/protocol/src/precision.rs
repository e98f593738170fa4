//! The arithmetic of a lane's convolutions and matrix products, which the end of its device's ID chooses.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Names the arithmetic of a lane's products. Weights and the optimizer are float32 in all. The finest comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    #[default]
    Float32,
    /// The factors keep 11 of their 24 significant bits.
    Tf32,
    /// The factors and the results keep 8 significant bits.
    Bf16,
}

impl Precision {
    pub const ALL: [Self; 3] = [Self::Float32, Self::Tf32, Self::Bf16];

    /// Returns what follows the `@` in an ID.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float32 => "float32",
            Self::Tf32 => "tf32",
            Self::Bf16 => "bf16",
        }
    }

    /// Takes an ID such as `cuda:0@bf16` apart. An ending that names no precision stays with the rest.
    pub fn split(id: &str) -> (&str, Self) {
        let named = |name: &str| Self::ALL.into_iter().find(|precision| precision.name() == name);
        id.rsplit_once('@').and_then(|(rest, name)| Some((rest, named(name)?))).unwrap_or((id, Self::Float32))
    }

    /// Gives an ID or a lane's name this precision's ending, unless it has that. Float32 has none.
    pub fn label(self, name: &str) -> String {
        let ending = format!("@{self}");
        if self.is_exact() || name.contains(&ending) { name.into() } else { format!("{name}{ending}") }
    }

    /// Tells whether this is float32, in which every spec is defined.
    pub fn is_exact(self) -> bool {
        self == Self::Float32
    }

    /// Returns how far each of a run's first losses may be from another run's, relative above 1.
    pub fn tolerances(self) -> [f32; 5] {
        let [first, later] = match self {
            Self::Float32 => [1e-3, 2e-2],
            Self::Tf32 => [5e-3, 5e-2],
            Self::Bf16 => [2e-2, 1e-1],
        };
        [first, later, later, later, later]
    }

    /// Says what a lane of this precision does otherwise than an exact one, and how it is judged.
    pub fn in_words(self) -> Option<String> {
        let [first, later, ..] = self.tolerances();
        (!self.is_exact()).then(|| {
            format!(
                "A {self} lane multiplies in {self}, and keeps its weights and optimizer in float32. It agrees if its \
                 first loss is within {first} of the others' and the next four are within {later}."
            )
        })
    }

    /// Says what the device lab's check of products in this precision has shown, after "Every result was checked, and".
    pub fn exactness(self) -> &'static str {
        if self == Self::Bf16 { "is right to within bf16's rounding" } else { "is exact" }
    }

    /// Returns [`in_words`](Self::in_words) for each of these precisions, once.
    pub fn explain(used: impl IntoIterator<Item = Self>) -> Vec<String> {
        let used: Vec<_> = used.into_iter().collect();
        Self::ALL.into_iter().filter(|precision| used.contains(precision)).filter_map(Self::in_words).collect()
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
