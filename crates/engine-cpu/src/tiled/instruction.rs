//! What a program is made of.

use std::ops::Range;

use derby_graph::Parameters;

use crate::kernels::activation::Activation;
use crate::kernels::conv::Conv;
use crate::kernels::conv_pool::ConvPool;
use crate::kernels::conv5_pool::Conv5Pool;
use crate::kernels::dropout::Dropout;
use crate::kernels::linear::{Linear, SparseInput};
use crate::kernels::norm::Norm;
use crate::kernels::pad::Pad;
use crate::kernels::pool::Pool;
use crate::kernels::sparse::Sparse;

pub(crate) enum Kernel {
    /// Saves an output that its kernel's backward pass needs from the next kernel, which works in place.
    Copy,
    Pad(Pad),
    Conv(Conv),
    /// With the buffer that holds its winners.
    MaxPool(Pool, usize),
    AveragePool(Pool),
    Linear(Linear),
    SparseInput(SparseInput),
    Activation(Activation),
    Gelu,
    Dropout(Dropout),
    /// With its channels' place among all of the net's batch-norm channels.
    Norm(Norm, Range<usize>),
}

/// The forward pass of a convolution and the max pool after it.
pub(crate) enum Fused {
    Direct(ConvPool),
    Winograd(Conv5Pool),
}

/// What a kernel does to the buffers, which decides whether two kernels can share one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    /// It writes a buffer of its own, so its backward pass can read its input.
    OwnOutput,
    /// It overwrites its input, and its backward pass reads neither.
    InPlace,
    /// It overwrites its input, and its backward pass reads what it wrote.
    InPlaceAndKept,
}

impl Kernel {
    pub(crate) fn storage(&self) -> Storage {
        match self {
            Self::Copy
            | Self::Pad(_)
            | Self::Conv(_)
            | Self::MaxPool(..)
            | Self::AveragePool(_)
            | Self::Linear(_)
            | Self::SparseInput(_)
            | Self::Gelu
            | Self::Norm(..) => Storage::OwnOutput,
            Self::Dropout(_) => Storage::InPlace,
            Self::Activation(_) => Storage::InPlaceAndKept,
        }
    }
}

/// A kernel with the buffers and the parameters that it works on.
pub(crate) struct Instruction {
    pub kernel: Kernel,
    /// The spec's layer that this is, or is part of.
    pub layer: usize,
    /// Buffers; the same one for a kernel that works in place.
    pub input: usize,
    pub output: usize,
    /// Where its tensors lie in a run's state.
    pub tensors: Option<Parameters>,
    /// Its place among all parameters: one row for each output channel, of its weights and then its bias.
    pub parameters: Range<usize>,
    pub row_length: usize,
    /// Its place among the gradients that each worker sums for itself, which is all but linear layers'.
    pub sums: Range<usize>,
    /// Of a convolution that a max pool follows: the forward pass of both, and the backward pass of both.
    pub fused: Option<Fused>,
    pub sparse: Option<Sparse>,
}
