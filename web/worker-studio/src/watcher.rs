//! Runs the first screen's net on the test images and on the user's drawing, at one snapshot after another.

use derby_dataset::Images;
use derby_engine_cpu::Predictor;
use derby_spec::net::{Layer, LayerKind, Shape};
use derby_spec::{Plan, Spec, Weights};
use derby_studio::{Closeup, GALLERY_IMAGES, Gallery, Input, Look, Palette, Scene, Score, Sheet};
use derby_training::{Batch, View};

use crate::examination::{pixels, softmax, verdicts};
use crate::sheets::{self, shades};

/// Of a layer's channels.
const MOST_MAPS: usize = 16;

/// A larger map is thinned out, since the diagram draws it no larger.
const LONGEST_SIDE: usize = 48;

/// Of a flat layer's values.
const MOST_UNITS: usize = 64;

/// A net with the weights of one moment.
pub(crate) struct Watched {
    pub plan: Plan,
    pub weights: Weights,
    pub predictor: Predictor,
    /// Its latest score. A stroke of the pen does not change that.
    pub score: Score,
}

pub(crate) fn gallery(images: &Images) -> Gallery {
    let samples: Vec<_> = (0..images.len().min(GALLERY_IMAGES)).collect();
    Gallery {
        images: Sheet::of_images(images.shape(), &pixels(images, &samples)),
        labels: samples.iter().map(|&sample| images.label(sample) as usize).collect(),
    }
}

impl Watched {
    /// `images` are the set's first test images, if the browser has the set.
    pub(crate) fn scene(&mut self, look: &Look, images: Option<&Images>) -> Scene {
        let shape = self.plan.spec().image_shape();
        let images = images.filter(|images| images.shape() == shape);
        if let Some(images) = images
            && self.score.total != look.scored.min(images.len())
        {
            self.score = self.score_on(images, look.scored.min(images.len()));
        }
        let image = match &look.input {
            Input::Blank => None,
            Input::Test(sample) => images.filter(|images| *sample < images.len()).map(|all| pixels(all, &[*sample])),
            Input::Image(image) => Some(image.clone()).filter(|image| image.len() == shape.size()),
        };
        let mut scene = Scene { score: self.score.clone(), ..Scene::default() };
        let is_blank = image.is_none();
        let image = image.unwrap_or_else(|| vec![0; shape.size()]);
        let outputs = self.predictor.trace_image(&image);
        let net = self.plan.spec().net();
        if !is_blank && let Some(last) = net.iter().rposition(|layer| layer.depth() == 0) {
            scene.probabilities = softmax(&outputs[last]);
        }
        let shown = look.layers.iter().filter(|&&number| number < net.len());
        scene.maps = shown.map(|&number| (number, maps(net[number].output, &outputs[number], LONGEST_SIDE))).collect();
        scene.closeup = look.closeup.filter(|&number| number < net.len()).map(|at| self.closeup(at, &image, &outputs));
        scene
    }

    fn score_on(&mut self, images: &Images, total: usize) -> Score {
        let verdicts = verdicts(&self.plan, &mut self.predictor, images, total);
        let guesses: Vec<_> = verdicts.into_iter().map(|(guess, _)| guess).collect();
        let correct = guesses.iter().zip(images.labels()).filter(|&(&guess, label)| guess == label as usize).count();
        Score { guesses: guesses.into_iter().take(GALLERY_IMAGES).collect(), correct, total }
    }

    fn closeup(&self, number: usize, image: &[u8], outputs: &[Vec<f32>]) -> Closeup {
        let spec = self.plan.spec();
        let layer = &spec.net()[number];
        let before = source_of(spec.net(), number).map(|source| &outputs[source][..]);
        let output = maps(layer.output, &outputs[number], 2 * LONGEST_SIDE);
        let LayerKind::Conv2d { kernel, .. } = layer.kind else {
            let input = before.map_or_else(|| window(spec, image), |values| maps(layer.input, values, LONGEST_SIDE));
            return Closeup { layer: number, input, filters: sheets::filters_of(spec, &self.weights, number), output };
        };
        let (input, channel) = match before {
            None => (window(spec, image), 0),
            Some(values) => {
                let channels: Vec<_> = values.chunks(layer.input.area()).collect();
                let strength = |channel: usize| channels[channel].iter().map(|value| value.abs()).sum::<f32>();
                let liveliest = (0..channels.len()).max_by(|&a, &b| strength(a).total_cmp(&strength(b))).unwrap_or(0);
                (Sheet::new(String::new(), Palette::Signed, layer.input, &shades(channels[liveliest])), liveliest)
            }
        };
        let palette = if input.palette == Palette::Colour { Palette::Colour } else { Palette::Signed };
        let area = kernel * kernel;
        let filters = self.weights.layer(number)[0].values.chunks(layer.input.channels * area).take(MOST_MAPS);
        let kernels: Vec<_> =
            filters.flat_map(|filter| shades(&filter[channel * area..][..palette.channels() * area])).collect();
        let filters = Sheet::new(String::new(), palette, Shape::image(1, kernel, kernel), &kernels);
        Closeup { layer: number, input, filters: Some(filters), output }
    }
}

/// Returns the number of the layer whose output a layer takes, or `None` if it takes the image.
fn source_of(net: &[Layer], number: usize) -> Option<usize> {
    let mut path = &*net[number].path;
    loop {
        let (prefix, index) = path.split_at(path.rfind('.').map_or(0, |dot| dot + 1));
        if let Some(before) = index.parse::<usize>().ok()?.checked_sub(1) {
            return net.iter().position(|layer| layer.path == format!("{prefix}{before}"));
        }
        // The first layer of a branch takes its residual's input.
        path = prefix.trim_end_matches('.').rsplit_once('.')?.0;
    }
}

/// Returns the part of an image that the net sees in evaluation.
fn window(spec: &Spec, image: &[u8]) -> Sheet {
    let view = View::of(spec);
    let images = Images::new(view.image, image.into(), vec![0]).expect("the image has the shape of the set's");
    let mut bytes = vec![0; view.window.size()];
    Batch::of(&images, view).read(0, &mut bytes);
    Sheet::of_images(view.window, &bytes)
}

/// Returns a layer's first channels. Those of a flat layer are single values, and all in one tile.
fn maps(shape: Shape, values: &[f32], longest_side: usize) -> Sheet {
    if shape.area() == 1 {
        let shown = &values[..shape.channels.min(MOST_UNITS)];
        return Sheet {
            rows: 1,
            columns: shown.len(),
            shades: shades(shown),
            palette: Palette::Signed,
            ..Sheet::default()
        };
    }
    // Each map has its own scale, or one strong channel would leave the others dark.
    let shown: Vec<_> = values.chunks(shape.area()).take(MOST_MAPS).flat_map(shades).collect();
    Sheet::thinned(Palette::Signed, shape, &shown, longest_side)
}
