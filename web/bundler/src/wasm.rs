//! From a crate to a wasm module and its JavaScript glue.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use wasm_bindgen_cli_support::Bindgen;

const TARGET: &str = "wasm32-unknown-unknown";

pub(crate) struct Module {
    pub wasm: Vec<u8>,
    pub glue: Vec<u8>,
}

/// The vector instructions that a module may use. A browser that lacks them refuses the whole module.
#[derive(Clone, Copy)]
pub(crate) enum Simd {
    None,
    Fixed,
    /// With the fused multiply-add.
    Relaxed,
}

pub(crate) fn check_target() -> Result<()> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let folder = Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).output()?.stdout;
    ensure!(
        Path::new(String::from_utf8_lossy(&folder).trim()).is_dir(),
        "the page needs Rust's wasm target; run `rustup target add {TARGET}`, or leave the page out with --no-default-features"
    );
    Ok(())
}

pub(crate) fn build(target: &Path, package: &str, simd: Simd) -> Result<Module> {
    let (target, flags) = match simd {
        Simd::None => (target, ""),
        Simd::Fixed => (target, "-Ctarget-feature=+simd128"),
        // In one folder, two builds of a package would overwrite each other, and both be compiled every time.
        Simd::Relaxed => (&*target.join("relaxed"), "-Ctarget-feature=+simd128,+relaxed-simd"),
    };
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args(["build", "--locked", "--profile", "web", "--target", TARGET, "--package", package, "--target-dir"])
        .arg(target);
    // This variable outranks every other source of flags, so none that are meant for the host get in.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags);
    ensure!(cargo.status()?.success(), "{package} did not compile");

    let built = target.join(TARGET).join("web").join(package.replace('-', "_")).with_extension("wasm");
    let folder = crate::cache::cached(target, package, &[&built], |folder| {
        eprintln!("Generating the bindings of {package}");
        let mut bindgen = Bindgen::new();
        bindgen.input_path(&built).out_name("module").web(true)?.typescript(false).omit_default_module_path(true);
        bindgen.remove_name_section(true).remove_producers_section(true).generate(folder)
    })?;
    Ok(Module { wasm: fs::read(folder.join("module_bg.wasm"))?, glue: fs::read(folder.join("module.js"))? })
}
