//! Folds a net's layers into the diagram's columns.

use derby_spec::net::{Layer, LayerKind};

/// A layer with its number in the net, and its index in its own list.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub number: usize,
    pub index: usize,
    pub layer: &'a Layer,
}

/// A layer that makes a new picture, with the small ones after it. Residuals of one shape share a column.
pub(super) struct Column<'a> {
    /// In their order. It is never empty.
    pub layers: Vec<Placed<'a>>,
}

/// One list of layers, as it is drawn.
pub(super) struct Row<'a> {
    /// The small layers that come before any column.
    pub leading: Vec<Placed<'a>>,
    pub columns: Vec<Column<'a>>,
}

impl<'a> Column<'a> {
    pub(super) fn head(&self) -> Placed<'a> {
        self.layers[0]
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Placed<'a>> {
        self.layers.iter().copied().filter(|placed| placed.layer.kind == LayerKind::Residual)
    }

    /// Returns the small layers at its end.
    pub(super) fn tail(&self) -> &[Placed<'a>] {
        let last_large = self.layers.iter().rposition(|placed| !is_small(placed.layer)).unwrap_or_default();
        &self.layers[last_large + 1..]
    }

    /// Returns the layer whose output it shows, which is its last before any flatten.
    pub(super) fn shown(&self) -> Placed<'a> {
        let before_flatten = self.layers.iter().take_while(|placed| placed.layer.kind != LayerKind::Flatten);
        before_flatten.last().copied().unwrap_or(self.head())
    }

    fn takes(&self, layer: &Layer) -> bool {
        let head = self.head().layer;
        let are_blocks = head.kind == LayerKind::Residual && layer.kind == LayerKind::Residual;
        is_small(layer) || are_blocks && head.output == layer.output
    }
}

impl<'a> Row<'a> {
    /// Takes the list that has this prefix, which is empty for the top one and otherwise such as `3.layers.`.
    pub(super) fn of(net: &'a [Layer], prefix: &str) -> Self {
        let mut row = Self { leading: Vec::new(), columns: Vec::new() };
        for (number, layer) in net.iter().enumerate() {
            let Some(index) = layer.path.strip_prefix(prefix).and_then(|rest| rest.parse().ok()) else { continue };
            let placed = Placed { number, index, layer };
            match row.columns.last_mut() {
                Some(column) if column.takes(layer) => column.layers.push(placed),
                None if is_small(layer) => row.leading.push(placed),
                _ => row.columns.push(Column { layers: vec![placed] }),
            }
        }
        row
    }
}

/// Returns the prefix of the list that a layer is in.
pub(super) fn prefix_of(path: &str) -> &str {
    &path[..path.rfind('.').map_or(0, |dot| dot + 1)]
}

/// Returns the path of the residual that a layer is in, if any.
pub(super) fn parent_of(path: &str) -> Option<&str> {
    Some(prefix_of(path).trim_end_matches('.').rsplit_once('.')?.0)
}

/// Lists the layers whose maps are drawn: those of the whole net's columns, or else those inside the open residual.
pub(super) fn shown_layers(net: &[Layer], opened: Option<&Layer>) -> Vec<usize> {
    let prefix = opened.map(|layer| format!("{}.layers.", layer.path)).unwrap_or_default();
    Row::of(net, &prefix).columns.iter().map(|column| column.shown().number).collect()
}

/// Says whether a layer keeps its input's values in their places, so that it needs no column.
fn is_small(layer: &Layer) -> bool {
    use LayerKind::*;
    match layer.kind {
        Flatten | Relu | Tanh | Sigmoid | Gelu | BatchNorm | Dropout { .. } | Dropout2d { .. } => true,
        Conv2d { .. } | MaxPool { .. } | AvgPool { .. } | GlobalAvgPool | Linear { .. } | Residual => false,
    }
}
