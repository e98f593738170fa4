//! The terms of art, and what each means in plain words.

/// Each term's spellings in lower case, and its meaning. A plural in `s` or `es` needs no spelling of its own.
const TERMS: &[(&[&str], &str)] = &[
    // Training
    (
        &["net", "network", "neural network"],
        "A chain of simple calculations that turns an image into a guess. It gets better by adjusting its own numbers.",
    ),
    (
        &["learning rate", "rate", "lr"],
        "How far each step moves the net's numbers. Too low, and it hardly learns; too high, and it overshoots.",
    ),
    (&["epoch"], "One pass through all the training images."),
    (
        &["step"],
        "One small round of learning: the net guesses on a batch of images, and is nudged toward the right answers.",
    ),
    (
        &["batch", "batch size"],
        "A batch is the handful of images that the net learns from in one step. Its size is their number.",
    ),
    (
        &["loss", "training loss"],
        "A number for how wrong the net is on the images that it trains on. Learning makes it smaller.",
    ),
    (
        &["test loss"],
        "How wrong the net is on images that it never trained on. If this rises while the training loss falls, the net is learning by heart.",
    ),
    (&["accuracy", "test accuracy"], "The share of the test images that the net gets right."),
    (&["target", "target accuracy"], "An accuracy to aim for. The race notes when each lane first reaches it."),
    (&["chance"], "The accuracy of guessing blindly: 10% when there are ten possible answers."),
    (
        &["test image", "test subset"],
        "Images that are kept out of training, so that they show how the net does on something new.",
    ),
    (
        &["training image", "training subset", "sample"],
        "The images, each with its right answer, that the net learns from.",
    ),
    (&["evaluation", "evaluate every"], "A break in training, in which the net is scored on the test images."),
    (&["class"], "One of the possible answers, such as the digit 7."),
    (
        &["parameter", "weight"],
        "The numbers inside the net that training adjusts. They start at random, and hold all that it learns.",
    ),
    (
        &["precision"],
        "How many digits the arithmetic keeps. Fewer, as with tf32 or bf16, make some cards much faster than the usual float32 does.",
    ),
    (&["gradient"], "For each of the net's numbers, which way and how strongly it would change the loss."),
    (&["optimizer"], "The rule that decides how to change the net's numbers at each step, such as SGD or Adam."),
    (&["momentum"], "The share of the last step's direction that carries on into the next, as with a rolling ball."),
    (&["rho"], "How long the optimizer Adadelta remembers its earlier steps. Nearer to 1 is longer."),
    (
        &["weight decay"],
        "A gentle pull of the net's numbers toward zero at each step, which makes it harder to learn by heart.",
    ),
    (&["schedule"], "A plan for changing the learning rate during a run, usually from large steps to small ones."),
    (
        &["warm-up", "warm-up step"],
        "The first steps of a run, in which the learning rate climbs from near zero to its full value.",
    ),
    (
        &["label smoothing"],
        "Telling the net that each right answer is slightly uncertain, so that it does not grow too sure of itself.",
    ),
    (
        &["augmentation", "augmented"],
        "Shifting or mirroring the training images at random, so that the net cannot learn them by heart.",
    ),
    (&["seed"], "The number that fixes all of a run's random choices. The same seed gives the same run."),
    (
        &["overfitting"],
        "Learning the training images by heart, so that the net does worse on images that it has not seen.",
    ),
    (
        &["diverged", "diverge"],
        "The loss grew without bound, and training broke down. The usual cause is too high a learning rate.",
    ),
    (&["deviation"], "How widely the pixels' values spread. Dividing by it gives the net inputs of a handy size."),
    (&["confusion matrix"], "A table that counts, for each right answer, how often the net gave each answer."),
    (&["mnist"], "A classic set of 70,000 small grey images of handwritten digits."),
    (
        &["synthetic set"],
        "Made-up images with random answers. They are good for measuring speed, and there is nothing in them to learn.",
    ),
    // Layers
    (&["layer"], "One stage of the net. Each works on what the one before it has put out."),
    (
        &["convolution", "conv2d"],
        "A layer that slides small grids of weights over the image, to find a pattern wherever it is.",
    ),
    (
        &["feature map", "activation"],
        "A picture of what a layer puts out. It is bright where the layer has found its pattern.",
    ),
    (
        &["kernel", "filter"],
        "The small grid of weights that a convolution slides over its input. A kernel of 3 is 3×3 pixels.",
    ),
    (
        &["channel"],
        "One plane of an image, such as its red. A convolution puts out one channel for each pattern that it looks for.",
    ),
    (&["stride"], "How many pixels a kernel or a pool moves at a time. A stride of 2 halves the image's sides."),
    (&["padding"], "A border around a layer's input, so that the layer can reach the edges and keep the image's size."),
    (&["unit"], "One output of a linear layer: a weighted sum of all the layer's inputs. It is also called a neuron."),
    (&["bias"], "A learned number that a layer adds to each output, whatever the input."),
    (
        &["pool", "pooling"],
        "A pool shrinks an image by keeping one value of each small patch. Its size is the patch's side.",
    ),
    (
        &["dropout"],
        "Dropout switches off a random share p of its input during training, so that the net cannot lean on any one value.",
    ),
    (
        &["residual", "shortcut"],
        "A residual block adds its input, through a shortcut, to what its layers put out. That lets very deep nets learn.",
    ),
    // Racing
    (&["lane"], "One competitor in the race: a processor or a card that trains the same net as all the others."),
    (
        &["agent"],
        "The program “digit-derby serve” on some computer. It lends that computer's processors and cards to the race.",
    ),
    (&["node"], "A further computer that has joined an agent, and lends it its devices."),
    (&["engine"], "The code that does the net's arithmetic on one kind of device."),
    (&["spec"], "The full recipe of a run: the net, the images and how to train. Every lane follows the same one."),
    (&["preset"], "A ready-made net, with settings that suit it."),
    (&["digest"], "A short fingerprint of a recipe or a file. Equal digests mean equal contents."),
    (&["snapshot"], "A copy of the net as it was at one step, by which you can go back and look at it."),
    (&["sweep"], "Several races in a row that differ in just one setting, to find its best value."),
    (&["overlay"], "An earlier race's curves, drawn over the charts to compare with."),
    (&["images/s", "speed", "training speed"], "How many training images a lane learns from in a second."),
    (&["cpu"], "A computer's main processor: a few cores that are each quick at anything."),
    (&["gpu"], "A graphics processor: thousands of simple cores, which pay off on large jobs."),
    (&["software gpu"], "A GPU that the main processor only imitates. Its results are right, but very slow."),
    (&["flop"], "One addition or multiplication. Their number measures how much work something is."),
    (&["gflop/s"], "Billions of additions and multiplications in a second."),
    (&["gb/s"], "Billions of bytes moved in a second."),
    (&["matrix product"], "Multiplying two tables of numbers. Nearly all the work of training a net is this."),
    (
        &["log scale"],
        "An axis on which equal distances are equal factors, so that small values stay readable beside large ones.",
    ),
    (&["smoothing"], "Averaging each point of a loss curve with those before it, to show the trend through the noise."),
];

/// Returns what a term means. It may be in any case, and in the plural.
pub(super) fn meaning(term: &str) -> Option<&'static str> {
    let is_spelled = |name: &&str| {
        let split = term.split_at_checked(name.len());
        split.is_some_and(|(stem, ending)| stem.eq_ignore_ascii_case(name) && ["", "s", "es"].contains(&ending))
    };
    TERMS.iter().find(|(names, _)| names.iter().any(is_spelled)).map(|&(_, meaning)| meaning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_finds_its_own_short_meaning() {
        for (names, own) in TERMS {
            assert!(own.ends_with('.') && own.chars().count() <= 140, "{own}");
            for name in *names {
                assert_eq!(meaning(name), Some(*own), "{name}");
            }
        }
    }

    #[test]
    fn a_term_may_be_capitalised_or_plural_but_not_part_of_a_word() {
        for (written, term) in
            [("Epochs", "epoch"), ("batches", "batch"), ("FLOPs", "flop"), ("Test images", "test image")]
        {
            assert!(meaning(written).is_some() && meaning(written) == meaning(term), "{written}");
        }
        assert_eq!(["stepper", "", "é", "netto"].map(meaning), [None; 4]);
    }
}
