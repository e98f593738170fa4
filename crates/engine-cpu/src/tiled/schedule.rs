//! The order in which a worker takes a program's instructions, and where the workers meet.

use super::instruction::{Instruction, Kernel};

/// One piece of a worker's pass. The numbers are instructions' indices.
#[derive(Clone, Copy)]
pub(crate) enum Task {
    Gather,
    Forward(usize),
    /// Of an instruction that is `fused`.
    FusedForward(usize),
    /// Sums a batch norm's input. Ends a stage.
    Measure(usize),
    Loss,
    /// Ends a stage if the instruction is a batch norm.
    ParameterGradient(usize),
    InputGradient(usize),
    /// Both gradients of an instruction that has a `Sparse`.
    SparseGradients(usize),
    Scatter,
}

pub(crate) fn prediction(instructions: &[Instruction]) -> Vec<Task> {
    let forward = (0..instructions.len()).filter_map(|index| forward_task(instructions, index));
    [Task::Gather].into_iter().chain(forward).chain([Task::Scatter]).collect()
}

/// Returns the stages of a training step. The workers meet after each.
pub(crate) fn training(instructions: &[Instruction]) -> Vec<Vec<Task>> {
    let mut stages = Vec::new();
    let mut stage = vec![Task::Gather];
    let is_norm = |instruction: &Instruction| matches!(instruction.kernel, Kernel::Norm(..));
    for (index, instruction) in instructions.iter().enumerate() {
        if is_norm(instruction) {
            stage.push(Task::Measure(index));
            stages.push(std::mem::take(&mut stage));
        }
        stage.extend(forward_task(instructions, index));
    }
    stage.push(Task::Loss);
    for (index, instruction) in instructions.iter().enumerate().rev() {
        if instruction.sparse.is_some() {
            // In place of the pool's own.
            stage.pop();
            stage.push(Task::SparseGradients(index));
        } else if !instruction.parameters.is_empty() {
            stage.push(Task::ParameterGradient(index));
        }
        // Nothing before the first parameters needs a gradient.
        if instruction.parameters.start == 0 {
            break;
        }
        if is_norm(instruction) {
            stages.push(std::mem::take(&mut stage));
        }
        if instruction.sparse.is_none() {
            stage.push(Task::InputGradient(index));
        }
    }
    stages.push(stage);
    stages
}

fn forward_task(instructions: &[Instruction], index: usize) -> Option<Task> {
    match &instructions[..=index] {
        [.., Instruction { fused: Some(_), .. }, _] => None,
        [.., Instruction { fused: Some(_), .. }] => Some(Task::FusedForward(index)),
        _ => Some(Task::Forward(index)),
    }
}
