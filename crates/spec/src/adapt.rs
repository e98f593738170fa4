//! Fits a preset to the data set that it is given. A user's own spec is never changed so.

use crate::data::{GREY_28, Source};
use crate::document::PerChannel;
use crate::error::SpecError;
use crate::net::LayerKind;
use crate::spec::Spec;

const MNIST_CLASSES: usize = 10;

/// Says where an adapted preset gets its `data.mean` and `data.std`.
#[derive(Clone, Copy)]
pub enum Normalisation<'a> {
    /// They are the set's statistics, with a number for each channel.
    OfSet { mean: &'a [f64], std: &'a [f64] },
    /// The run starts from weights, which need what they were trained with: that of the spec that they were saved
    /// with, or else the preset's own.
    OfWeights(Option<&'a Spec>),
}

/// Holds a preset that fits a set.
pub struct Adapted {
    pub spec: Spec,
    /// This sentence tells the user what has changed, if anything has.
    pub note: Option<String>,
}

impl Spec {
    /// Returns a preset's spec on a set, with the last layer, input shape, mean and deviation that suit it.
    ///
    /// Without a `source` the set is MNIST. It fails if the net does not fit the set's images.
    #[doc(hidden)]
    pub fn adapted_to(
        &self,
        name: &str,
        source: Option<Source>,
        normalisation: Normalisation,
    ) -> Result<Adapted, SpecError> {
        let classes = source.as_ref().map_or(MNIST_CLASSES, |source| source.classes);
        let mut document = self.document.clone();
        let data = &mut document.data;
        data.dataset = name.trim().to_lowercase();
        data.source = source;
        data.synthetic = None;
        let [channels, rows, columns] = data.shape();
        // Release 1 ran its presets on such sets as they are, and those runs keep their digests.
        if self.version() == 1 && data.shape() == GREY_28 && classes == MNIST_CLASSES {
            return Ok(Adapted { spec: Self::check(document, self.limits)?, note: None });
        }
        match normalisation {
            Normalisation::OfSet { mean, std } => {
                data.mean = per_channel(mean.into());
                // A channel of one shade has no deviation to divide by.
                data.std = per_channel(std.iter().map(|&std| if std > 0.0 { std } else { 1.0 }).collect());
            }
            Normalisation::OfWeights(saved) => {
                let trained = &saved.unwrap_or(self).document.data;
                data.mean = trained.mean.clone();
                data.std = trained.std.clone();
            }
        }
        let augment = &mut document.augment;
        augment.crop = augment.crop.filter(|&side| side <= rows.min(columns) + 2 * augment.pad);
        let mut kinds = document.layers.iter_mut().rev().map(|entry| &mut entry.kind);
        if let Some(LayerKind::Linear { units, .. }) = kinds.find(|kind| matches!(kind, LayerKind::Linear { .. })) {
            *units = classes;
        }
        let spec = Self::check(document, self.limits)?;

        let mut changes = Vec::new();
        if spec.input_shape() != self.input_shape() {
            changes.push(format!("its input is {}", spec.input_shape()));
        }
        if spec.network.output != self.network.output {
            changes.push(format!("its last layer has {classes} units"));
        }
        let [before, after] = [self, &spec].map(|spec| (&spec.document.data.mean, &spec.document.data.std));
        let is_of_weights = matches!(normalisation, Normalisation::OfWeights(_));
        if before != after || is_of_weights && !changes.is_empty() {
            let list = |which: usize| {
                let numbers = (0..channels).map(|channel| spec.normalisation(channel)[which].to_string());
                numbers.collect::<Vec<_>>().join(", ")
            };
            let whose = if is_of_weights { "stay those of the weights" } else { "are the set's" };
            changes.push(format!("its mean ({}) and deviation ({}) {whose}", list(0), list(1)));
        }
        let note = (!changes.is_empty()).then(|| format!("The preset was adapted to the set: {}.", changes.join("; ")));
        Ok(Adapted { spec, note })
    }
}

/// A single number is written bare, as the parser leaves it.
fn per_channel(values: Vec<f64>) -> PerChannel {
    if let [only] = values[..] { PerChannel::Shared(only) } else { PerChannel::Each(values) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::DataSize;
    use crate::plan::Plan;
    use crate::presets;

    fn source(shape: [usize; 3], classes: usize) -> Source {
        Source { shape, ..Source::new("0".repeat(64), DataSize::new(640, 64, classes)) }
    }

    fn adapt(preset: &str, source: Source, normalisation: Normalisation) -> Adapted {
        presets::named(preset).unwrap().spec().adapted_to("Mine", Some(source), normalisation).unwrap()
    }

    #[test]
    fn every_preset_fits_sets_of_other_shapes_and_reads_back() {
        for (preset, channels) in presets::every().flat_map(|preset| [(preset, 1), (preset, 4)]) {
            let statistics =
                Normalisation::OfSet { mean: &[0.5; 4][..channels], std: &[0.2, 0.0, 0.2, 0.2][..channels] };
            let Adapted { spec, note } = adapt(preset.name, source([channels, 40, 32], 300), statistics);
            assert!(note.unwrap().contains("its last layer has 300 units; its mean (0.5"), "{}", preset.name);
            assert_eq!(Spec::read(spec.to_json()).unwrap(), spec);
            assert_eq!(spec.normalisation(0), [0.5, 0.2]);
            Plan::among(spec, &[]).unwrap();
        }
    }

    #[test]
    fn a_preset_of_release_1_keeps_its_digest_on_a_set_like_mnist() {
        for preset in presets::ALL {
            let adapted = adapt(preset.name, source(GREY_28, 10), Normalisation::OfSet { mean: &[0.3], std: &[0.4] });
            let as_it_was = preset.spec().with_source("Mine", source(GREY_28, 10));
            assert_eq!((adapted.spec.digest(), adapted.note), (as_it_was.digest(), None));
        }
    }

    #[test]
    fn weights_keep_their_normalisation() {
        let flowers = || source([3, 64, 64], 5);
        let Adapted { spec, note } = adapt("resnet18", flowers(), Normalisation::OfWeights(None));
        assert_eq!(spec.normalisation(2), [0.406, 0.225]);
        assert!(note.unwrap().ends_with("stay those of the weights."));
        let saved = adapt("resnet18", flowers(), Normalisation::OfSet { mean: &[0.1; 3], std: &[0.2; 3] }).spec;
        assert_eq!(adapt("resnet18", flowers(), Normalisation::OfWeights(Some(&saved))).spec, saved);
    }
}
