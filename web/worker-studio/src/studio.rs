//! Answers the page's questions. Nothing here touches the browser.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use derby_dataset::blob::SetReader;
use derby_dataset::{BUILT_IN, Dataset, Images, Samples};
use derby_engine_cpu::Predictor;
use derby_files::weights;
use derby_spec::{Plan, Spec, Weights};
use derby_studio::file::contents;
use derby_studio::{Answer, Augmented, Confusion, Question, Reading, Score, Sheet};
use derby_training::{Batches, Step, View};

use crate::examination::{Examination, pixels, softmax};
use crate::sheets;
use crate::watcher::{self, Watched};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const NO_SET: &str = "the data set is missing; bring its files under Data";

struct Model {
    plan: Plan,
    predictor: Predictor,
}

#[derive(Default)]
pub(crate) struct Studio {
    models: BTreeMap<String, Model>,
    examined: Option<Examination>,
    /// The first screen's test images.
    gallery: Option<Images>,
    /// The first screen's net, with the revision of its spec and the digest of its weights.
    watched: Option<((usize, Option<String>), Watched)>,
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
                let plan = plan(&spec)?;
                let weights = weights_of(plan.spec(), files)?;
                let filters = sheets::filters(plan.spec(), &weights);
                self.models.insert(model, Model { predictor: Predictor::new(&plan, &weights)?, plan });
                Answer::Loaded(filters)
            }
            Question::Read { image, traced } => Answer::Read(self.read(&image, &traced)?),
            Question::Examine { model } => Answer::Examined(self.examine(&model, files)?),
            Question::Show { cell } => {
                Answer::Shown(self.examined.iter().flat_map(|all| all.specimens(cell)).collect())
            }
            Question::Browse { is_mnist: true } => {
                Answer::Browsed(derby_studio::examples_of_mnist(&Samples::from_pieces(contents(files, u64::MAX)?)?))
            }
            Question::Browse { .. } => Answer::Browsed(derby_studio::examples_of_set(files.last().ok_or(NO_SET)?.1)?),
            Question::Gallery { spec } => {
                self.gallery = None;
                let plan = plan(&spec)?;
                Answer::Gallery(watcher::gallery(self.gallery.insert(test_images(&plan, plan.data().test, files)?)))
            }
            Question::Look(subject, look) => {
                let key = (subject.revision, look.weights.clone());
                // The last net goes first, since two large ones may not fit.
                let watched = match self.watched.take().filter(|(known, _)| *known == key) {
                    Some((_, watched)) => watched,
                    None => {
                        let plan = plan(&subject.spec)?;
                        let weights = weights_of(plan.spec(), files)?;
                        Watched { predictor: Predictor::new(&plan, &weights)?, plan, weights, score: Score::default() }
                    }
                };
                Answer::Scene(self.watched.insert((key, watched)).1.scene(&look, self.gallery.as_ref()))
            }
            Question::File(_) => return Err("that is a question for the file worker".into()),
            Question::Augment { spec } => Answer::Augmented(augment(&plan(&spec)?, files)?),
        };
        Ok((answer, Vec::new()))
    }

    fn model(&mut self, digest: &str) -> Result<&mut Model> {
        Ok(self.models.get_mut(digest).ok_or("the model is no longer loaded; reload the page")?)
    }

    fn read(&mut self, image: &[u8], traced: &str) -> Result<Reading> {
        let shape = self.model(traced)?.plan.spec().image_shape();
        if image.len() != shape.size() {
            return Err(format!("the net reads images of {shape}").into());
        }
        let mut reading = Reading::default();
        for (digest, model) in self.models.iter_mut().filter(|(_, model)| model.plan.spec().image_shape() == shape) {
            let spec = model.plan.spec();
            let outputs = model.predictor.trace_image(image);
            // The last layer of all may lie inside a residual, whose sum is then the net's output.
            let last = spec.net().iter().rposition(|layer| layer.depth() == 0);
            reading.probabilities.extend(last.map(|last| (digest.clone(), softmax(&outputs[last]))));
            if digest == traced {
                reading.layers = sheets::activations(spec, &outputs);
            }
        }
        Ok(reading)
    }

    fn examine(&mut self, digest: &str, files: impl Iterator<Item = (String, impl Read + Seek)>) -> Result<Confusion> {
        let Model { plan, predictor, .. } = self.model(digest)?;
        let images = test_images(plan, Examination::size(plan), files)?;
        let examination = Examination::new(plan, predictor, images);
        let confusion = examination.confusion(plan);
        self.examined = Some(examination);
        Ok(confusion)
    }
}

/// Reads safetensors or plain floats. Without a file, the weights are those with which a run starts.
fn weights_of(spec: &Spec, files: impl Iterator<Item = (String, impl Read + Seek)>) -> Result<Weights> {
    let Some(bytes) = contents(files, u64::MAX)?.pop() else { return Ok(Weights::initial(spec)) };
    Ok(weights::decode_own(spec, &bytes)?)
}

/// Returns at least the first `count` of a plan's test images.
fn test_images(
    plan: &Plan,
    count: usize,
    mut files: impl Iterator<Item = (String, impl Read + Seek)>,
) -> Result<Images> {
    let images = match plan.spec().source() {
        Some(_) => SetReader::open(files.next().ok_or(NO_SET)?.1)?.test(count)?,
        None if plan.spec().synthetic().is_some() => Dataset::synthetic(plan).parts()[1].clone(),
        None => Samples::from_pieces(contents(files, u64::MAX)?)?.into(),
    };
    if images.shape() != plan.spec().image_shape() || images.labels().any(|label| label as usize >= plan.data().classes)
    {
        return Err("the data has other images or more classes than the net; choose the set again under Data".into());
    }
    Ok(images)
}

fn plan(spec: &serde_json::Value) -> Result<Plan> {
    Ok(Plan::among(Spec::read(spec.to_string())?, BUILT_IN)?)
}

/// Takes the windows from the training loop's own source of batches, so that they are those of a run with this seed.
fn augment(plan: &Plan, mut files: impl Iterator<Item = (String, impl Read + Seek)>) -> Result<Vec<Augmented>> {
    let data = match plan.spec().source() {
        Some(_) => SetReader::open(files.next().ok_or(NO_SET)?.1)?.for_plan(plan)?,
        None if plan.spec().synthetic().is_some() => Dataset::synthetic(plan),
        None => {
            let pieces = contents(files, u64::MAX)?;
            let (train, test) = pieces.split_at(pieces.len() / 2);
            Dataset::for_plan(plan, Samples::from_pieces(train)?, Samples::from_pieces(test)?)?
        }
    };
    let batches = Batches::new(plan, &data);
    let View { image, window, .. } = batches.view();
    let augmented = |sample: usize| {
        let samples = [sample as u32];
        let mut windows = vec![0; plan.spec().epochs() * window.size()];
        for (epoch, bytes) in windows.chunks_mut(window.size()).enumerate() {
            batches.training(&Step::new(epoch * plan.epoch_steps(), &samples, 0.0)).read(0, bytes);
        }
        let original = pixels(data.parts()[0], &[sample]);
        Augmented { image: Sheet::of_images(image, &original), windows: Sheet::of_images(window, &windows) }
    };
    Ok((0..plan.data().train).map(augmented).collect())
}
