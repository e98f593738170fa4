use derby_dataset::{Images, PIXELS, Samples};
use derby_spec::{Plan, Weights};
use derby_training::{Batch, EngineError, RunState, View};
use fearless_simd::Level;

use crate::method::Method;
use crate::threads::Threads;
use crate::{channels_last, tiled};

/// A `Predictor` runs a trained net in evaluation mode on one thread, and can show each layer's output.
pub struct Predictor {
    view: View,
    net: Net,
}

enum Net {
    Tiled(Box<tiled::Predictor>),
    ChannelsLast(Box<channels_last::Net>),
}

impl Predictor {
    pub fn new(plan: &Plan, weights: &Weights) -> Result<Self, EngineError> {
        let level = Level::new();
        let graph = plan.spec().graph();
        let state = RunState::from(weights);
        state.check(&graph)?;
        let net = match Method::of(&graph) {
            Method::Tiled => Net::Tiled(Box::new(tiled::Predictor::new(level, &graph, state.weights())?)),
            Method::ChannelsLast => {
                Net::ChannelsLast(Box::new(channels_last::Net::for_inspection(level, &graph, state.weights())?))
            }
        };
        Ok(Self { view: View::of(plan.spec()), net })
    }

    /// Returns the logits of 28×28 grey samples, as `[sample, class]`.
    pub fn logits(&mut self, data: &Samples) -> Vec<f32> {
        self.logits_of(&data.clone().into())
    }

    /// Returns each layer's output for one 28×28 grey image, as `[channel, row, column]`. The last is the logits.
    pub fn trace(&mut self, image: &[u8; PIXELS]) -> Vec<Vec<f32>> {
        self.trace_image(image)
    }

    /// Returns the logits, as `[sample, class]`. The images must have the shape of the plan's set.
    #[doc(hidden)]
    pub fn logits_of(&mut self, images: &Images) -> Vec<f32> {
        assert_eq!(images.shape(), self.view.image);
        let batch = Batch::of(images, self.view);
        match &mut self.net {
            Net::Tiled(net) => net.logits(batch),
            Net::ChannelsLast(net) => net.logits(&Threads::single(), batch),
        }
    }

    /// Returns each layer's output for one whole image of the plan's set, by the layer's number.
    #[doc(hidden)]
    pub fn trace_image(&mut self, image: &[u8]) -> Vec<Vec<f32>> {
        let images = Images::new(self.view.image, image.into(), vec![0]).expect("the image has the shape of the set's");
        let batch = Batch::of(&images, self.view);
        match &mut self.net {
            Net::Tiled(net) => net.trace(batch),
            Net::ChannelsLast(net) => net.trace(batch),
        }
    }
}
