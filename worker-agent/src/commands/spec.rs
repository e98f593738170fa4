//! `digit-derby spec` and `schema`: print a spec to edit, what its net costs, or what any spec may hold.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use derby_engine_cpu::CpuEngine;
use derby_spec::Plan;
use indicatif::{BinaryBytes, HumanCount};

use super::exit::Exit;
use super::flags::InputFlags;
use super::terminal;
use crate::host::{machine, specs};

#[derive(Args)]
pub(super) struct SpecFlags {
    #[command(flatten)]
    input: InputFlags,
    /// Print each layer's shape, parameters and FLOPs, and the memory needed, in place of the JSON
    #[arg(long)]
    summary: bool,
}

pub(super) fn run(flags: &SpecFlags) -> Result<Exit> {
    let plan = flags.input.read()?.plan;
    let text = if flags.summary { summary(&plan) } else { laid_out(&plan.spec().to_json()) };
    writeln!(io::stdout(), "{text}")?;
    Ok(Exit::Finished)
}

pub(super) fn print_schema() -> Result<Exit> {
    write!(io::stdout(), "{}", specs::SCHEMA)?;
    Ok(Exit::Finished)
}

fn summary(plan: &Plan) -> String {
    let spec = plan.spec();
    let count = |number: u64| if number == 0 { "-".into() } else { HumanCount(number).to_string() };
    let input = ["", "input", "", &spec.input_shape().to_string(), "-", "-"].map(str::to_owned).to_vec();
    let layers = spec.net().iter().map(|layer| {
        vec![
            layer.path.clone(),
            layer.kind.name().into(),
            layer.name.clone().unwrap_or_default(),
            layer.output.to_string(),
            count(layer.parameters()),
            count(layer.flops()),
        ]
    });
    let headings = ["LAYER", "TYPE", "NAME", "OUTPUT", "PARAMETERS", "FLOPS"];
    let images = plan.data().train as u64 * spec.epochs() as u64;
    format!(
        "{}\n\n{} parameters, and {} FLOPs in one image's forward pass.\n\
         Training takes {} steps, and about {:.2} TFLOP.\n\
         A batch of {} needs {} of memory on `cpu`, beside the data set.",
        terminal::table(&headings, [input].into_iter().chain(layers)),
        count(spec.parameters()),
        count(spec.flops()),
        count(plan.total_steps() as u64),
        // The backward pass has twice the work of the forward one.
        3.0 * spec.flops() as f64 * images as f64 / 1e12,
        plan.batch_size(),
        BinaryBytes(CpuEngine::memory_needed(plan, machine::default_threads())(plan.batch_size()))
    )
}

/// Gives each of a spec's fields and each layer a line. It works on the compact text, which has them in a fit order.
fn laid_out(json: &str) -> String {
    let mut text = String::new();
    // For each bracket that is open, whether its items have lines of their own.
    let mut open: Vec<bool> = Vec::new();
    let mut is_in_string = false;
    let mut is_escaped = false;
    let new_line = |open: &[bool]| format!("\n{}", "  ".repeat(open.iter().filter(|&&has_lines| has_lines).count()));
    for (at, character) in json.char_indices() {
        if !is_in_string && matches!(character, '}' | ']') && open.pop() == Some(true) {
            text += &new_line(&open);
        }
        text.push(character);
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '{' | '[' => {
                open.push(at == 0 || json[at..].starts_with("[{"));
                text.extend(open.ends_with(&[true]).then(|| new_line(&open)));
            }
            ',' if open.ends_with(&[true]) => text += &new_line(&open),
            ',' | ':' => text.push(' '),
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_and_layer_gets_a_line_and_text_stays_as_it_is() {
        let json = r#"{"name":"a\",[{:\\","layers":[{"layers":[{"b":[1,2]}],"shortcut":[]},{}],"c":{"d":1}}"#;
        let lines = [
            "{",
            r#"  "name": "a\",[{:\\","#,
            r#"  "layers": ["#,
            r#"    {"layers": ["#,
            r#"      {"b": [1, 2]}"#,
            r#"    ], "shortcut": []},"#,
            "    {}",
            "  ],",
            r#"  "c": {"d": 1}"#,
            "}",
        ];
        assert_eq!(laid_out(json), lines.join("\n"));
    }
}
