//! Lists the Python package's modules, for `python.rs` to embed.

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=python/derby_torch");
    let mut table = Vec::new();
    for entry in fs::read_dir(PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("python/derby_torch"))? {
        let path = entry?.path();
        if let Some(module) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".py")) {
            // An absolute path would outlive a move of the checkout.
            let path = format!("/python/derby_torch/{module}.py");
            table.push(format!("({module:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),"));
        }
    }
    table.sort();
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("modules.rs"), format!("&[{}]", table.concat()))?)
}
