//! Embeds the conformance cases, and in release builds the page, by running the one bundler that `./dev` also runs.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// What the page is made from, relative to the workspace.
const SOURCES: [&str; 6] = ["Cargo.lock", "Cargo.toml", "assets", "crates", "index.html", "web"];
const WASM: &str = "wasm32-unknown-unknown";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("cases.rs"), conformance_cases()?)?;
    let mut table = String::new();
    println!("cargo::rerun-if-env-changed=DERBY_EMBED_SITE");
    // `./dev dist` names a finished site, since its compiler and linker must not reach the bundler's builds.
    // It is also how a debug build gets a page.
    let finished_site = env::var_os("DERBY_EMBED_SITE");
    if env::var_os("CARGO_FEATURE_PAGE").is_some() && (finished_site.is_some() || env::var("PROFILE")? == "release") {
        let site = if let Some(site) = finished_site {
            println!("cargo::rerun-if-changed={}", site.display());
            PathBuf::from(site)
        } else if has_wasm_target()? {
            SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed=../{source}"));
            // OUT_DIR is <target>/release/build/<package>/out. The outer build holds the lock on <target>/release.
            bundle(&out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("web"))?
        } else {
            println!("cargo::error=the page needs Rust's wasm target. Add it with `rustup target add {WASM}`.");
            println!("cargo::error=for a headless binary, which has no page, add `--no-default-features` instead.");
            return Ok(());
        };
        let mut files = fs::read_dir(site)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
        files.sort();
        // The server can unzip for the rare client that accepts no compression.
        for file in files.iter().filter(|file| !file.with_added_extension("gz").exists()) {
            table += &format!("({:?}, include_bytes!({file:?})),\n", file.file_name().unwrap_or_default());
        }
    }
    Ok(fs::write(out.join("page.rs"), format!("&[{table}]"))?)
}

/// Returns a table of each case's name, spec and expected figures.
fn conformance_cases() -> Result<String, Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../tests/conformance/specs");
    let folder = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../tests/conformance");
    let mut rows = Vec::new();
    for entry in fs::read_dir(folder.join("specs"))? {
        let file = entry?.file_name();
        if let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".json")) {
            // An absolute path would outlive a move of the checkout.
            let [spec, expected] = ["specs", "expected"].map(|part| {
                let path = format!("/../tests/conformance/{part}/{name}.json");
                format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))")
            });
            rows.push(format!("({name:?}, {spec}, {expected}),"));
        }
    }
    rows.sort();
    Ok(format!("&[{}]", rows.concat()))
}

/// The bundler checks this too, but only once it has been compiled, which takes minutes.
fn has_wasm_target() -> Result<bool, Box<dyn Error>> {
    let folder = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", WASM]).output()?.stdout;
    Ok(Path::new(String::from_utf8(folder)?.trim()).is_dir())
}

/// Returns the site's folder.
fn bundle(target: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["run", "--locked", "--profile", "web", "--package", "derby-bundler", "--example", "bundler"]);
    cargo.arg("--target-dir").arg(target).arg("--").arg(target).current_dir("..").stdout(Stdio::null());
    // The outer build's flags are for the host, and must not reach the wasm builds. What cargo sets for a
    // build script goes too, or this build and that of `./dev` would keep outdating each other.
    for (name, _) in env::vars_os() {
        let outer = ["CARGO_BUILD_", "CARGO_CFG_", "CARGO_ENCODED_", "CARGO_FEATURE_", "RUSTFLAGS", "RUSTC", "RUSTDOC"];
        if outer.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    if cargo.status()?.success() {
        Ok(target.join("site"))
    } else {
        Err("the page did not build; the cause is above".into())
    }
}
