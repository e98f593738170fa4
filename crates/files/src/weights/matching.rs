//! Finds out which of a file's layers is which of the net's.
//!
//! Two layers of one shape that were swapped would load without complaint and give a worse net. So they are told apart
//! only by evidence that holds for the net's other layers too.

use std::collections::BTreeMap;

use derby_spec::Spec;
use derby_spec::net::Layer;

use super::fill::{OWN_SPEC, head_of, other_count, title};
use super::state_dict::{StateDict, listed, shown};

/// The most layers that a message lists of the file, and of the net.
const MOST_LISTED: usize = 60;

pub(super) struct Match {
    /// The file's name for each of the net's layers with tensors, in the graph's order.
    pub names: Vec<String>,
    pub note: Option<String>,
}

/// The shapes of a layer's tensors, by the last part of their names.
type Shapes<'a> = BTreeMap<&'a str, Vec<usize>>;

/// A layer of the net.
struct Wanted<'a> {
    number: usize,
    layer: &'a Layer,
    shapes: Shapes<'a>,
}

/// A layer of the file.
struct Found<'a> {
    name: &'a str,
    shapes: Shapes<'a>,
    position: Option<usize>,
    /// Its name without the digits, which `conv1` and `conv2` share.
    stem: String,
    numbers: Vec<u64>,
}

/// Returns the names under which the net's own file has its layers.
pub(super) fn own_names(spec: &Spec) -> Vec<String> {
    wanted(spec).iter().map(|wanted| wanted.layer.tensor_prefix().into()).collect()
}

/// Matches the layers if the file has all their names, perhaps after a wrapper's prefix such as `module.`.
pub(super) fn by_name(spec: &Spec, file: &StateDict) -> Option<Match> {
    let own = own_names(spec);
    let prefixes = file.layers.keys().filter_map(|name| name.strip_suffix(&own[0]));
    let prefix = prefixes
        .filter(|prefix| prefix.is_empty() || prefix.ends_with('.'))
        .filter(|prefix| own.iter().all(|name| file.layers.contains_key(&format!("{prefix}{name}"))))
        .min_by_key(|prefix| prefix.len())?;
    Some(Match {
        names: own.iter().map(|name| format!("{prefix}{name}")).collect(),
        note: (!prefix.is_empty()).then(|| format!("Dropped `{}` from the file's names.", shown(prefix))),
    })
}

/// Matches layers of the same shapes. The error lists the layers of both.
pub(super) fn by_shape(spec: &Spec, file: &StateDict) -> Result<Match, String> {
    let found = found(file);
    let mut wanted = wanted(spec);
    let lists = both_lists(&wanted, &found);
    give_head_the_files_classes(spec, &mut wanted, &found);
    let mut groups = BTreeMap::<_, (Vec<usize>, Vec<&Found>)>::new();
    wanted.iter().enumerate().for_each(|(index, layer)| groups.entry(&layer.shapes).or_default().0.push(index));
    found.iter().for_each(|layer| groups.entry(&layer.shapes).or_default().1.push(layer));
    if groups.values().any(|(ours, theirs)| ours.len() != theirs.len()) {
        let lacking =
            wanted.iter().map(|wanted| wanted.layer.tensor_prefix()).find(|&name| !file.layers.contains_key(name));
        let names = lacking.map_or(String::new(), |name| format!("it has no `{}.weight`, and ", shown(name)));
        return Err(format!("{names}its layers' shapes are not this net's; {OWN_SPEC}. {lists}"));
    }
    let unclear = || {
        format!(
            "it has layers of the same shape, and their order is not clear; give each of them in the spec the `name` \
             that it has in the file. {lists}"
        )
    };
    let mut pairs = Vec::new();
    let mut evidence = Evidence::default();
    for (mut ours, mut theirs) in groups.into_values() {
        ours.retain(|&index| {
            let named = theirs.iter().position(|found| is_named(wanted[index].layer, found.name));
            pairs.extend(named.map(|at| (index, theirs.remove(at))));
            named.is_none()
        });
        evidence.sort(&mut theirs).ok_or_else(unclear)?;
        pairs.extend(ours.into_iter().zip(theirs));
    }
    pairs.sort_by_key(|&(index, _)| index);
    let matched: Vec<_> = pairs.into_iter().map(|(_, found)| found).collect();
    if !evidence.holds_for(&matched) {
        return Err(unclear());
    }
    let mapping =
        matched.iter().zip(&wanted).map(|(found, wanted)| format!("`{}` → {}", shown(found.name), title(wanted.layer)));
    Ok(Match {
        note: Some(format!("Matched the file's layers by shape and order: {}.", listed(mapping, usize::MAX))),
        names: matched.iter().map(|found| found.name.into()).collect(),
    })
}

fn is_named(layer: &Layer, theirs: &str) -> bool {
    let prefix = layer.name.as_ref().and_then(|name| theirs.strip_suffix(name));
    prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}

/// What has been relied on to put layers of one shape in order.
#[derive(Default)]
struct Evidence<'a> {
    /// The stems of names that were ordered by their numbers.
    stems: Vec<&'a str>,
    uses_positions: bool,
}

impl<'a> Evidence<'a> {
    /// Puts layers of one shape in the net's order, or returns `None` if nothing tells it, or two things disagree.
    fn sort(&mut self, layers: &mut [&'a Found]) -> Option<()> {
        let &mut [first, _, ..] = layers else { return Some(()) };
        let has_positions = layers.iter().all(|layer| layer.position.is_some());
        if layers.iter().all(|layer| layer.stem == first.stem) {
            self.stems.push(&first.stem);
            layers.sort_by_key(|layer| &layer.numbers);
            (!has_positions || layers.is_sorted_by_key(|layer| layer.position)).then_some(())
        } else {
            self.uses_positions = true;
            layers.sort_by_key(|layer| layer.position);
            has_positions.then_some(())
        }
    }

    /// Says whether the same evidence orders all layers of a kind rightly, those that their shapes have placed too.
    fn holds_for(&self, matched: &[&Found]) -> bool {
        matched.iter().enumerate().all(|(index, earlier)| {
            let kind = |layer: &Found| layer.shapes.get("weight").map(Vec::len);
            matched[index + 1..].iter().filter(|later| kind(later) == kind(earlier)).all(|later| {
                let is_numbered = later.stem == earlier.stem && self.stems.contains(&&*later.stem);
                (!is_numbered || earlier.numbers < later.numbers)
                    && (!self.uses_positions || earlier.position < later.position)
            })
        })
    }
}

/// A head for other classes is still the head. Whether it may be replaced is decided when the net is filled.
fn give_head_the_files_classes(spec: &Spec, wanted: &mut [Wanted], found: &[Found]) {
    let head = head_of(spec);
    let Some(head) = wanted.iter().position(|wanted| Some(wanted.number) == head) else { return };
    let mut spare: Vec<_> = found.iter().filter_map(|found| found.shapes.get("weight")).collect();
    for body in &wanted[..head] {
        if let Some(at) = spare.iter().position(|&shape| *shape == body.shapes["weight"]) {
            spare.remove(at);
        }
    }
    if let Some(classes) = spare.iter().find_map(|shape| other_count(shape, &wanted[head].shapes["weight"])) {
        wanted[head..].iter_mut().flat_map(|wanted| wanted.shapes.values_mut()).for_each(|shape| shape[0] = classes);
    }
}

fn wanted(spec: &Spec) -> Vec<Wanted<'_>> {
    let graph = spec.graph();
    let weighted = graph.operations().iter().filter(|operation| operation.parameters.is_some());
    let layers = weighted.map(|operation| Wanted {
        number: operation.layer,
        layer: &spec.net()[operation.layer],
        shapes: operation.tensors().map(|tensor| (tensor.name, tensor.shape.clone())).collect(),
    });
    layers.collect()
}

fn found<'a>(file: &'a StateDict) -> Vec<Found<'a>> {
    let layers = file.layers.iter().map(|(name, tensors)| Found {
        name,
        shapes: tensors.iter().map(|(part, tensor)| (part.as_str(), tensor.shape.clone())).collect(),
        position: tensors.get("weight").and_then(|weight| weight.position),
        stem: name.replace(|c: char| c.is_ascii_digit(), ""),
        numbers: name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect(),
    });
    let mut layers: Vec<_> = layers.collect();
    layers.sort_by(|a, b| (a.position, &a.stem, &a.numbers).cmp(&(b.position, &b.stem, &b.numbers)));
    layers
}

fn both_lists(wanted: &[Wanted], found: &[Found]) -> String {
    let theirs = found.iter().map(|found| format!("`{}` {}", shown(found.name), describe(&found.shapes)));
    let ours = wanted.iter().map(|wanted| format!("{} {}", title(wanted.layer), describe(&wanted.shapes)));
    format!("The file has: {}. The net needs: {}", listed(theirs, MOST_LISTED), listed(ours, MOST_LISTED))
}

/// Gives the weight's shape, and says how the other tensors differ from the usual ones.
fn describe(shapes: &Shapes) -> String {
    let Some(weight) = shapes.get("weight") else {
        return format!("with only {}", listed(shapes.keys().map(|part| shown(part)), 4));
    };
    let is_usual = |(part, shape): &(&&str, &Vec<usize>)| match **part {
        "weight" => true,
        "bias" | "running_mean" | "running_var" => Some(&shape[..]) == weight.get(..1),
        _ => false,
    };
    let others = shapes.iter().filter(|tensor| !is_usual(tensor)).take(4);
    let others: String = others.map(|(part, shape)| shown(&format!(" with {part} {shape:?}"))).collect();
    let bias = if shapes.contains_key("bias") { "" } else { " without a bias" };
    format!("{}{bias}{others}", shown(&format!("{weight:?}")))
}
