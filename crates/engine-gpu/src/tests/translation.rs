//! Every generated shader, through the translations that wgpu makes for Metal, DX12 and Vulkan.
//!
//! An ordinary build has only its own system's translators, so the release suite runs this with the feature `translation`.

use std::collections::BTreeMap;
use std::error::Error;

use derby_dataset::BUILT_IN;
use derby_spec::{Plan, Spec, presets};
use derby_training::Trial;
use naga::ShaderStage::Compute;
use naga::back::{hlsl, msl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::kernels;
use crate::layout::{DEFAULT_BINDING_BYTES, Layout};
use crate::tiling::Style;
use crate::workbench::product_shader;

const STYLES: [Style; 2] = [Style::Shared, Style::Direct];

/// Gives a shader no more capabilities than WebGPU's core, and each language about its oldest version that wgpu takes.
fn translate(wgsl: &str, entry: &str) -> Result<(), Box<dyn Error>> {
    let module = naga::front::wgsl::parse_str(wgsl).map_err(|error| error.emit_to_string(wgsl))?;
    let validated = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
    let info = validated.map_err(|error| error.emit_to_string(wgsl))?;
    let entry_point = Some((Compute, entry.to_owned()));
    let restrict = BoundsCheckPolicy::Restrict;
    let bounds_check_policies = BoundsCheckPolicies { index: restrict, buffer: restrict, ..Default::default() };

    let options = msl::Options { lang_version: (2, 0), bounds_check_policies, ..Default::default() };
    let pipeline = msl::PipelineOptions { entry_point: entry_point.clone(), ..Default::default() };
    let (source, translated) = msl::write_string(&module, &info, &options, &pipeline)?;
    let name = translated.entry_point_names.into_iter().next().ok_or("MSL has no entry point")??;
    assert!(name.starts_with(entry) && source.contains(&format!("void {name}(")), "{source}");

    let (options, pipeline) = (hlsl::Options::default(), hlsl::PipelineOptions { entry_point });
    let mut source = String::new();
    let translated = hlsl::Writer::new(&mut source, &options, &pipeline).write(&module, &info, None)?;
    let name = translated.entry_point_names.into_iter().next().ok_or("HLSL has no entry point")??;
    assert!(name.starts_with(entry) && source.contains(&format!("void {name}(")), "{source}");

    let options = spv::Options { bounds_check_policies, ..Default::default() };
    let pipeline = spv::PipelineOptions { shader_stage: Compute, entry_point: entry.to_owned() };
    spv::write_vec(&module, &info, &options, Some(&pipeline))?;
    Ok(())
}

/// Translates each distinct kernel of the plans once.
fn translate_all(plans: impl Iterator<Item = Plan>) {
    let mut origins = BTreeMap::new();
    for plan in plans {
        let graph = plan.spec().graph();
        let layout = Layout::new(&plan, &graph, plan.batch_size(), DEFAULT_BINDING_BYTES);
        for style in STYLES {
            for (index, kernel) in kernels::all(&layout, &graph, style).into_iter().enumerate() {
                let origin = || format!("kernel {index} of {}, {style:?}", plan.spec().to_value()["name"]);
                origins.entry((kernel.wgsl, kernel.entry)).or_insert_with(origin);
            }
        }
    }
    assert!(!origins.is_empty());
    for ((wgsl, entry), origin) in &origins {
        translate(wgsl, entry).unwrap_or_else(|error| panic!("`{entry}`, {origin}: {error}"));
    }
    println!("{} shaders", origins.len());
}

#[test]
fn the_kernels_of_every_conformance_case_and_of_the_trial_translate() {
    let files = std::fs::read_dir("../../tests/conformance/specs").unwrap();
    let specs = files.map(|file| Spec::read(std::fs::read(file.unwrap().path()).unwrap()).unwrap());
    translate_all(specs.map(|spec| Plan::among(spec, BUILT_IN).unwrap()).chain([Trial::default().plan]));
}

#[test]
fn the_kernels_of_every_preset_translate() {
    translate_all(presets::every().map(|preset| Plan::among(preset.spec(), BUILT_IN).unwrap()));
}

#[test]
fn the_labs_products_translate() {
    let sides = (4..=13).map(|power| 1 << power).chain([3072, 4500, 6144]);
    for (side, style) in sides.flat_map(|side| STYLES.map(|style| (side, style))) {
        for rows in [4, 64.min(side), side] {
            let (wgsl, _) = product_shader(style, rows, side);
            translate(&wgsl, "main").unwrap_or_else(|error| panic!("{rows} × {side}, {style:?}: {error}"));
        }
    }
}

#[test]
fn a_shader_that_one_language_lacks_is_refused() {
    let shader = |element| {
        format!(
            "@group(0) @binding(0) var<storage, read_write> values: array<{element}>;
             @compute @workgroup_size(1) fn main() {{ values[0] += values[1]; }}"
        )
    };
    assert!(translate(&shader("f32"), "main").is_ok());
    assert!(translate(&shader("f64"), "main").is_err() && translate(&shader("f32"), "absent").is_err());
}
