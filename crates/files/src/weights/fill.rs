//! Fills a net with a file's values, once it is known which of the file's layers is which.

use derby_spec::net::{Layer, LayerKind};
use derby_spec::{Spec, Weights};

use super::state_dict::{StateDict, tensor_name};

pub(super) const OWN_SPEC: &str = "use the spec that it was trained with";

/// Says what to do if a file's head, the last layer with weights, was trained for another number of classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherHead<'a> {
    /// The error ends with this cure.
    Refuse(&'a str),
    /// The head gets the weights with which the spec would start by itself.
    Replace,
}

/// `names` has the file's name for each layer with tensors, in the graph's order. The note tells of a replaced head.
pub(super) fn fill(
    spec: &Spec,
    file: &StateDict,
    names: &[String],
    other_head: OtherHead,
) -> Result<(Weights, Option<String>), String> {
    let graph = spec.graph();
    let weighted = || graph.operations().iter().filter(|operation| operation.parameters.is_some()).zip(names);
    for (name, tensors) in &file.layers {
        let owner = weighted().find(|(_, theirs)| *theirs == name).map(|(operation, _)| operation);
        let is_wanted = |part: &str| owner.is_some_and(|owner| owner.tensors().any(|wanted| wanted.name == part));
        if let Some(part) = tensors.keys().find(|part| !is_wanted(part)) {
            return Err(format!("its `{}` belongs to no layer of this net; {OWN_SPEC}", tensor_name(name, part)));
        }
    }
    let mut weights = Weights::initial(spec);
    let head = head_of(spec);
    let mut note = None;
    for (operation, theirs) in weighted() {
        let layer = title(&spec.net()[operation.layer]);
        for (slot, wanted) in operation.tensors().enumerate() {
            let name = tensor_name(theirs, wanted.name);
            let found = file.layers.get(theirs).and_then(|tensors| tensors.get(wanted.name));
            let found = found.ok_or_else(|| format!("it has no `{name}`, which {layer} needs; {OWN_SPEC}"))?;
            if slot == 0
                && head == Some(operation.layer)
                && let Some(classes) = other_count(&found.shape, &wanted.shape)
            {
                let ours = wanted.shape[0];
                if let OtherHead::Refuse(cure) = other_head {
                    return Err(format!("its `{name}` is for {classes} classes, and {layer} has {ours}; {cure}"));
                }
                note = Some(format!("The weights are for {classes} classes, so {layer} starts afresh with {ours}."));
            }
            // A batch norm after the head has a value for each class too.
            if note.is_some() {
                continue;
            }
            if found.shape != wanted.shape {
                let (found, wanted) = (&found.shape[..found.shape.len().min(8)], &wanted.shape);
                return Err(format!("its `{name}` is {found:?}, and {layer} needs {wanted:?}; {OWN_SPEC}"));
            }
            let values = found.values().map_err(|problem| format!("its `{name}` {problem}"))?;
            weights.values_mut(operation.layer, slot).copy_from_slice(&values);
        }
    }
    Ok((weights, note))
}

/// Returns the number of the last layer with weights, if it has an output for each class and lies in no residual.
pub(super) fn head_of(spec: &Spec) -> Option<usize> {
    let net = spec.net();
    let head =
        net.iter().rposition(|layer| matches!(layer.kind, LayerKind::Linear { .. } | LayerKind::Conv2d { .. }))?;
    let classes = net.iter().rfind(|layer| layer.depth() == 0)?.output.size();
    (net[head].depth() == 0 && net[head].output.channels == classes).then_some(head)
}

/// Returns a weight's number of outputs, if that is all in which it differs from the wanted shape.
pub(super) fn other_count(found: &[usize], wanted: &[usize]) -> Option<usize> {
    found.split_first().filter(|&(&count, rest)| count != wanted[0] && rest == &wanted[1..]).map(|(&count, _)| count)
}

pub(super) fn title(layer: &Layer) -> String {
    format!("layer {} ({})", layer.path, layer.kind.name())
}
