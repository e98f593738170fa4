//! Answers the page's questions. Nothing here touches the browser.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};

use derby_dataset::{BUILT_IN, Pack, Samples};
use derby_engine_cpu::Predictor;
use derby_files::{ImportOptions, Importer, weights};
use derby_spec::{Plan, Spec, Weights};
use derby_studio::{Answer, Preview, Question, Reading, Specimen, Switches};

use crate::sheets;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MOST_SPECIMENS: usize = 24;
const EXAMPLES_OF_A_CLASS: usize = 6;

struct Model {
    plan: Plan,
    weights: Weights,
    predictor: Predictor,
}

#[derive(Default)]
pub(crate) struct Studio {
    models: BTreeMap<String, Model>,
    /// Of the latest examination: its images, and each one's prediction and confidence.
    examined: (Samples, Vec<(usize, f32)>),
}

impl Studio {
    pub(crate) fn answer(
        &mut self,
        question: Question,
        files: impl Iterator<Item = (String, impl Read + Seek)>,
    ) -> Result<(Answer, Vec<u8>)> {
        let answer = match question {
            Question::Load { model, spec, keep } => {
                self.models.retain(|known, _| keep.contains(known));
                let (plan, bytes) =
                    (Plan::among(Spec::read(spec.to_string())?, BUILT_IN)?, contents(files, u64::MAX)?.concat());
                let weights = Weights::from_bytes(plan.spec(), &bytes)
                    .map_or_else(|| weights::decode(plan.spec(), &bytes), Ok)?;
                let filters = sheets::filters(plan.spec(), &weights);
                self.models.insert(model, Model { predictor: Predictor::new(&plan, &weights)?, plan, weights });
                Answer::Loaded(filters)
            }
            Question::Read { image, traced } => Answer::Read(self.read(image.as_slice().try_into()?, &traced)),
            Question::Examine { model } => Answer::Examined(self.examine(&model, &contents(files, u64::MAX)?)?),
            Question::Show { cell } => Answer::Shown(self.show(cell)),
            Question::Save { model } => {
                let model = self.model(&model)?;
                return Ok((Answer::Saved, weights::encode(&model.plan, &model.weights)));
            }
            Question::ImportWeights { spec } => {
                return import_weights(&spec, &contents(files, weights::MOST_BYTES)?.concat());
            }
            Question::ImportData(switches) => return import_data(switches, files),
        };
        Ok((answer, Vec::new()))
    }

    fn model(&mut self, digest: &str) -> Result<&mut Model> {
        Ok(self.models.get_mut(digest).ok_or("the model is no longer loaded; reload the page")?)
    }

    fn read(&mut self, image: &[u8; 784], traced: &str) -> Reading {
        let mut reading = Reading::default();
        for (digest, model) in &mut self.models {
            let outputs = model.predictor.trace(image);
            reading.probabilities.extend(outputs.last().map(|logits| (digest.clone(), softmax(logits))));
            if digest == traced {
                reading.layers = sheets::activations(model.plan.spec(), &outputs);
            }
        }
        reading
    }

    fn examine(&mut self, digest: &str, files: &[Vec<u8>]) -> Result<Vec<Vec<u32>>> {
        let Model { plan, predictor, .. } = self.model(digest)?;
        let (count, classes) = (plan.data().test, plan.data().classes);
        let mut samples = match (plan.spec().source(), files) {
            (Some(_), [pack]) => Pack::read(pack)?.test(count),
            _ => Samples::from_pieces(files)?,
        };
        samples.truncate(count);
        let first_largest = |chances: Vec<f32>| {
            chances.into_iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
        };
        let verdicts: Vec<_> =
            predictor.logits(&samples).chunks_exact(classes).map(softmax).map(first_largest).collect();
        let mut confusion = vec![vec![0; classes]; classes];
        for (&label, &(predicted, _)) in samples.labels().iter().zip(&verdicts) {
            confusion.get_mut(usize::from(label)).ok_or("the data has more classes than the net")?[predicted] += 1;
        }
        self.examined = (samples, verdicts);
        Ok(confusion)
    }

    /// The most confident first.
    fn show(&self, cell: Option<[usize; 2]>) -> Vec<Specimen> {
        let (samples, verdicts) = &self.examined;
        let pair = |at: usize| [usize::from(samples.labels()[at]), verdicts[at].0];
        let mut chosen: Vec<_> = (0..verdicts.len())
            .filter(|&at| cell.map_or(pair(at)[0] != pair(at)[1], |cell| cell == pair(at)))
            .collect();
        chosen.sort_by(|&a, &b| verdicts[b].1.total_cmp(&verdicts[a].1));
        let specimen = |at: usize| Specimen {
            label: pair(at)[0],
            predicted: pair(at)[1],
            confidence: verdicts[at].1,
            image: sheets::images([&samples.images()[at]]),
        };
        chosen.into_iter().take(MOST_SPECIMENS).map(specimen).collect()
    }
}

fn contents(files: impl Iterator<Item = (String, impl Read + Seek)>, most_bytes: u64) -> Result<Vec<Vec<u8>>> {
    let read = |(_, mut file): (String, _)| -> Result<Vec<u8>> {
        let size = Seek::seek(&mut file, SeekFrom::End(0))?;
        if size > most_bytes {
            return Err(format!("it is over the limit of {} MiB", most_bytes >> 20).into());
        }
        let mut bytes = vec![0; size as usize];
        Seek::rewind(&mut file).and_then(|()| Read::read_exact(&mut file, &mut bytes))?;
        Ok(bytes)
    };
    files.map(read).collect()
}

/// JSON has no NaN, so a net that overflows has no opinion.
fn softmax(logits: &[f32]) -> Vec<f32> {
    let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let sum: f32 = logits.iter().map(|logit| (logit - largest).exp()).sum();
    logits.iter().map(|logit| if sum.is_finite() { (logit - largest).exp() / sum } else { 0.0 }).collect()
}

fn import_weights(chosen: &serde_json::Value, bytes: &[u8]) -> Result<(Answer, Vec<u8>)> {
    let own = weights::spec_of(bytes);
    // The same shapes under other activations or another scale of pixels are another net.
    let is_alike = |spec: &Spec| {
        own.as_ref().is_none_or(|own| own.layers() == spec.layers() && own.pixel_values() == spec.pixel_values())
    };
    let spec = Spec::read(chosen.to_string())
        .ok()
        .filter(is_alike)
        .or(own)
        .ok_or("it names no spec; choose or mend the net that it belongs to first")?;
    let weights = weights::decode(&spec, bytes)?;
    Ok((Answer::Weights(spec.with_init(&weights).to_value()), weights.to_bytes()))
}

fn import_data(
    switches: Switches,
    files: impl Iterator<Item = (String, impl Read + Seek)>,
) -> Result<(Answer, Vec<u8>)> {
    let mut options = ImportOptions::default();
    (options.transpose, options.labels_from_one) = (switches.transpose, switches.labels_from_one);
    options.label_column = Some(switches.label_column).filter(|column| !column.trim().is_empty());
    let mut importer = Importer::new(options);
    for (name, file) in files {
        importer.add(&name, file)?;
    }
    let imported = importer.finish()?;
    let (summary, test) = (imported.summary, Pack::read(&imported.pack)?.test(20_000));
    let classes = summary.class_counts.iter().enumerate().map(|(class, &counts)| {
        let own = test.images().iter().zip(test.labels()).filter(|(_, label)| usize::from(**label) == class);
        (counts, sheets::images(own.map(|(image, _)| image).take(EXAMPLES_OF_A_CLASS)))
    });
    let preview = Preview {
        classes: classes.collect(),
        source: summary.source,
        highest_label: summary.highest_label,
        notes: summary.notes,
    };
    Ok((Answer::Data(preview), imported.pack))
}
