//! Builds the page, its workers and the MNIST pieces into `<target folder>/site`, ready to serve as static files.
//!
//! Run it from the workspace's root, with the target folder as its argument. Work whose inputs have
//! not changed is not repeated.

mod cache;
mod mnist;
mod site;
mod wasm;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use crate::site::Site;
use crate::wasm::Simd;

fn main() -> Result<()> {
    let target = PathBuf::from(env::args_os().nth(1).context("usage: derby-bundler TARGET_FOLDER")?);
    wasm::check_target()?;
    let mut site = Site::new(target.join("site"))?;
    // The page itself has no SIMD, so that an old browser can still race the agent.
    let page = wasm::build(&target, "derby-page", Simd::None)?;
    let cpu = wasm::build(&target, "derby-worker-cpu", Simd::Fixed)?;
    let relaxed = wasm::build(&target, "derby-worker-cpu", Simd::Relaxed)?;
    let gpu = wasm::build(&target, "derby-worker-gpu", Simd::Fixed)?;
    let files = wasm::build(&target, "derby-worker-files", Simd::Fixed)?;
    let burn = wasm::build(&target, "derby-worker-burn", Simd::None)?;

    site.add("page.js", &page.glue)?;
    site.add("page.wasm", &page.wasm)?;
    site.add_source("assets/icon.svg")?;
    for sheet in ["base", "race", "stage", "tabs", "data", "teaching"] {
        site.add_source(&format!("assets/style/{sheet}.css"))?;
    }
    // Each comes after those that it names.
    for script in ["link", "follower-worker", "followers"] {
        site.add_source(&format!("web/js/{script}.js"))?;
    }
    for script in ["diagnose", "database", "files", "camera", "host", "studio", "tabs", "webgpu"] {
        site.add_source(&format!("web/js/{script}.js"))?;
    }
    let shell = site.add_source("web/js/studio-worker.js")?;
    let manifest = json!({
        "worker": site.add_source("web/js/worker.js")?["url"],
        "player": site.add_source("web/js/player.js")?["url"],
        "cpu": {"glue": site.add("cpu.js", &cpu.glue)?["url"], "wasm": site.add("cpu.wasm", &cpu.wasm)?},
        "relaxed": {
            "glue": site.add("cpu-relaxed.js", &relaxed.glue)?["url"],
            "wasm": site.add("cpu-relaxed.wasm", &relaxed.wasm)?,
        },
        "gpu": {"glue": site.add("gpu.js", &gpu.glue)?["url"], "wasm": site.add("gpu.wasm", &gpu.wasm)?},
        "burn": {"glue": site.add("burn.js", &burn.glue)?["url"], "wasm": site.add("burn.wasm", &burn.wasm)?},
        "studio": {
            "worker": shell["url"],
            "glue": site.add("cpu.js", &cpu.glue)?["url"],
            "wasm": site.add("cpu.wasm", &cpu.wasm)?["url"],
        },
        "files": {
            "worker": shell["url"],
            "glue": site.add("readers.js", &files.glue)?["url"],
            "wasm": site.add("readers.wasm", &files.wasm)?["url"],
        },
        "gallery": mnist::gallery()?,
        "piece_samples": mnist::PIECE_SAMPLES,
        "train": mnist::add_pieces(&target, &mut site, "train")?,
        "test": mnist::add_pieces(&target, &mut site, "t10k")?,
    });
    site.add("manifest.json", manifest.to_string().as_bytes())?;
    site.add_source("web/js/boot.js")?;
    println!("{}", site.finish("index.html")?.display());
    Ok(())
}
