# shellcheck shell=bash
# The set-up behind ./dev. Each need_ function is quick when its tool is already there.
# Nothing here changes the user's default toolchain.

tools=${DERBY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/digit-derby}
oldest_rust=1.95.0
wasm=wasm32-unknown-unknown

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
on_windows() { [[ $OSTYPE == msys* || $OSTYPE == cygwin* ]]; }

# conda_env FOLDER PACKAGE...: fails if there is no conda of any kind.
conda_env() {
  local folder=$1 conda
  shift
  for conda in micromamba mamba conda; do
    if have "$conda"; then
      say "Installing $* from conda-forge into $folder"
      rm -rf "$folder"
      "$conda" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
      return
    fi
  done
  return 1
}

# version_at_least VERSION OLDEST
version_at_least() { [[ $(printf '%s\n' "$1" "$2" | sort -V | head -n 1) == "$2" ]]; }

rust_is_recent() {
  local version
  version=$(rustc --version 2>/dev/null | cut -d' ' -f2) && version_at_least "$version" $oldest_rust
}

rust_is_ready() { rust_is_recent && [[ -z $1 || -d $(rustc --print target-libdir --target "$1") ]]; }

# find_rust TARGET: a recent Rust that can also build for TARGET, unless that is empty.
find_rust() {
  local extra=$1
  # Under Windows, Rust finds Visual Studio's tools by itself.
  on_windows || have cc || die "Rust needs a C compiler to link with. Install one, such as Debian's build-essential."
  rust_is_ready "$extra" && return
  if [[ ! -x $tools/rust/bin/cargo ]] && have rustup; then
    if ! rust_is_recent; then
      export RUSTUP_TOOLCHAIN=$oldest_rust
      rust_is_ready "$extra" && return
      say "Installing Rust $oldest_rust beside your default toolchain"
      rustup toolchain install $oldest_rust --no-self-update >&2 || true
    fi
    if [[ $extra ]]; then
      say "Adding Rust's $extra target"
      rustup target add "$extra" >&2 || true
    fi
    rust_is_ready "$extra" && return
  fi
  [[ -x $tools/rust/bin/cargo ]] || conda_env "$tools/rust" rust=1.96.0 rust-std-$wasm=1.96.0 || true
  PATH=$tools/rust/bin:$PATH
  rust_is_ready "$extra" ||
    die "Digit Derby needs Rust $oldest_rust or later${extra:+ with the $extra target}. Install rustup or micromamba, and run this again."
}

need_rust() { find_rust $wasm; }
need_native_rust() { find_rust ''; }

# Zig compiles C and links for an older glibc than this machine's. Both tools' makers publish them on PyPI.
need_zig() {
  local folder=$tools/zig packages=(cargo-zigbuild==0.24.1 ziglang==0.15.2)
  [[ -f $folder/installed && $(<"$folder/installed") == "${packages[*]}" ]] && return
  say "Installing ${packages[*]} into $folder"
  python3 -m venv --clear "$folder" >&2 || conda_env "$folder" python=3.12 pip ||
    die "The Linux archive needs Python 3 with venv, to install Zig. Install it (Debian's python3-venv), or micromamba."
  # An old pip, such as RHEL 8's, doesn't know these wheels' tags.
  "$folder/bin/python" -m pip install --quiet --upgrade pip >&2
  "$folder/bin/python" -m pip install --quiet "${packages[@]}" >&2
  echo "${packages[*]}" >"$folder/installed"
}

# Exports the folder of a Rust that can build for Arm Linux, Windows and macOS.
need_cross_rust() {
  local folder=$tools/cross-rust windows=x86_64-pc-windows-msvc macos=aarch64-apple-darwin
  export DERBY_TEST_CROSS_RUST=$folder
  [[ -x $folder/bin/cargo ]] && return
  if have rustup && rustup target add aarch64-unknown-linux-gnu $windows $macos >&2; then
    DERBY_TEST_CROSS_RUST=$(dirname "$(dirname "$(rustup which rustc)")")
    return
  fi
  # Not every mirror has this version's standard library for Arm, so the tests compile it from rust-src.
  # The one for Windows is installed only if conda believes itself to be there.
  CONDA_OVERRIDE_WIN=10 conda_env "$folder" {rust,rust-src,rust-std-$windows,rust-std-$macos}=1.96.0 ||
    die "The checks for other systems need Rust's targets for them. Install rustup or micromamba."
}

# qemu-user runs a program for Arm Linux, on that system's glibc.
need_qemu() {
  have qemu-aarch64 && [[ -d /usr/aarch64-linux-gnu/lib ]] || apt_install qemu-user libc6-arm64-cross ||
    die "The checks for Arm need qemu-aarch64, and Arm's glibc in /usr/aarch64-linux-gnu."
}

need_other_systems() {
  need_zig
  export DERBY_TEST_ZIG=$tools/zig/bin
  need_cross_rust
  need_qemu
}

# need_old_glibc VERSION: exports a folder with that glibc and patchelf, if conda can make one.
need_old_glibc() {
  local folder=$tools/glibc-$1 platform=linux-64
  [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
  if [[ -x $folder/bin/patchelf ]] || conda_env "$folder" "sysroot_$platform=$1" patchelf; then
    export DERBY_TEST_GLIBC=$folder
  else
    say "Without micromamba there is no glibc $1 to run on, so only the binary's symbols are checked."
  fi
}

need_rust_linters() {
  cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 && return
  say "Adding rustfmt and clippy"
  rustup component add rustfmt clippy >&2 || die "The checks need rustfmt and clippy. Install them, and run this again."
}

release_1=79e8d29
no_release_1="This checkout's history lacks release 1, commit $release_1. In a shallow clone, run 'git fetch --unshallow'."

has_release_1() { git cat-file -e "$release_1^{commit}" 2>/dev/null; }

# Exports the folder that holds release 1's source. Fails if the history lacks it.
need_release_1() {
  export DERBY_RELEASE_1_SOURCE=$CARGO_TARGET_DIR/release-1/source
  [[ -f $DERBY_RELEASE_1_SOURCE/unpacked ]] && return
  has_release_1 || return
  # It shares today's target folder. With the same version, Cargo would take either's crates for the other's.
  mkdir -p "$DERBY_RELEASE_1_SOURCE" &&
    git archive $release_1 | tar -x -C "$DERBY_RELEASE_1_SOURCE" &&
    git show $release_1:Cargo.toml | sed 's/^version = "0.1.0"/version = "0.1.0+release-1"/' >"$DERBY_RELEASE_1_SOURCE/Cargo.toml" &&
    touch "$DERBY_RELEASE_1_SOURCE/unpacked" ||
    die "Release 1 could not be unpacked into $DERBY_RELEASE_1_SOURCE."
}

# Exports the path of cargo-semver-checks.
need_semver_checks() {
  local version=0.51.0 folder=$tools/semver-checks
  export DERBY_TEST_SEMVER_CHECKS=$folder/bin/cargo-semver-checks
  [[ $("$DERBY_TEST_SEMVER_CHECKS" --version 2>/dev/null) == *" $version" ]] && return
  say "Compiling cargo-semver-checks $version into $folder"
  # Its own debug profile optimises all dependencies, which takes far longer than it saves on crates this small.
  local unoptimised=(--debug --config profile.dev.debug=false --config 'profile.dev.package."*".opt-level=0')
  # Without a target folder it builds in a temporary one, and so holds no lock that the other builds wait for.
  env -u CARGO_TARGET_DIR CARGO_INCREMENTAL=0 \
    nice -n 19 cargo install --quiet --locked "${unoptimised[@]}" --root "$folder" cargo-semver-checks@$version >&2
}

# Sets $python to an interpreter with tests/requirements.txt.
need_python() {
  local folder=$tools/python wanted=tests/requirements.txt
  python=$folder/bin/python
  cmp -s $wanted "$folder/requirements.txt" && return
  # conda-forge's PyTorch has a CPU build. Under Linux, pip's brings gigabytes of CUDA libraries along.
  if ! conda_env "$folder" python=3.12 pip "pytorch-cpu=$(sed -n 's/^torch==//p' $wanted)"; then
    say "Making a Python environment in $folder"
    python3 -m venv --clear "$folder" || die "The tests need Python 3.11 or later with venv, or micromamba."
  fi
  say "Installing $wanted"
  "$python" -m pip install --quiet --requirement $wanted >&2
  cp $wanted "$folder/requirements.txt"
}

# Sets torchvision_python. It has an environment of its own, since torchvision must be built for its very PyTorch.
need_torchvision() {
  local folder=$tools/torchvision
  torchvision_python=$folder/bin/python
  [[ -x $torchvision_python ]] || conda_env "$folder" python=3.12 pytorch-cpu 'torchvision=*=cpu*' ||
    die "The benchmark of pictures needs micromamba, to install torchvision."
}

need_node() {
  if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null || ! have npm; then
    [[ -x $tools/node/bin/node ]] || conda_env "$tools/node" 'nodejs>=22' || die "The tests need Node.js 20 or later. Install it, or micromamba."
    PATH=$tools/node/bin:$PATH
  fi
  cmp -s package-lock.json node_modules/.installed && return
  say "Installing the npm packages"
  npm ci --no-audit --no-fund --loglevel=error >&2
  cp package-lock.json node_modules/.installed
}

apt_install() {
  local sudo=sudo
  have apt-get || return 1
  [[ $EUID == 0 ]] && sudo=
  say "Installing $* with apt-get"
  $sudo apt-get update -qq >&2 &&
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Exports $CHROMIUM.
need_chromium() {
  local name
  for name in "${CHROMIUM:-}" chromium chromium-browser google-chrome "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    CHROMIUM=$(command -v "$name") && export CHROMIUM && return
  done
  apt_install chromium fonts-dejavu-core || die "The browser tests need Chromium. Install it, or set CHROMIUM to its path."
  CHROMIUM=$(command -v chromium) && export CHROMIUM
}

# Exports $FIREFOX.
need_firefox() {
  local name
  for name in "${FIREFOX:-}" firefox-esr firefox /Applications/Firefox.app/Contents/MacOS/firefox; do
    FIREFOX=$(command -v "$name") && export FIREFOX && return
  done
  apt_install firefox-esr || die "A browser test needs Firefox. Install it, or set FIREFOX to its path."
  FIREFOX=$(command -v firefox-esr) && export FIREFOX
}

# Exports $WEBKIT_DRIVER. WebKitGTK, and so its test, is for Linux only.
need_webkit() {
  [[ $OSTYPE == linux* ]] || return 0
  { have "${WEBKIT_DRIVER:-WebKitWebDriver}" && have Xvfb; } || apt_install webkit2gtk-driver xvfb ||
    die "A browser test needs WebKitGTK's WebKitWebDriver, and Xvfb. Install them, or set WEBKIT_DRIVER to the driver's path."
  WEBKIT_DRIVER=$(command -v "${WEBKIT_DRIVER:-WebKitWebDriver}") && export WEBKIT_DRIVER
}

find_servers() {
  local PATH=$tools/servers/bin:$PATH:/usr/sbin
  DERBY_TEST_NGINX=$(command -v nginx) && DERBY_TEST_SSH=$(command -v ssh) && DERBY_TEST_SSHD=$(command -v sshd) &&
    export DERBY_TEST_NGINX DERBY_TEST_SSH DERBY_TEST_SSHD
}

# Exports the paths of nginx, ssh and sshd. conda comes first, because Debian's packages also start their services.
need_servers() {
  find_servers && return
  conda_env "$tools/servers" nginx openssh || apt_install nginx openssh-client openssh-server || true
  find_servers || die "The network tests need nginx and OpenSSH's client and server. Install them, or micromamba."
}

need_browsers() { need_node; need_chromium; need_firefox; need_webkit; need_servers; }

# Exports the path of Open MPI's mpirun.
need_mpi() {
  local PATH=$tools/servers/bin:$tools/mpi/bin:$PATH
  have mpirun || conda_env "$tools/mpi" openmpi || apt_install openmpi-bin || true
  DERBY_TEST_MPIRUN=$(command -v mpirun) || die "The tests of several ranks need Open MPI. Install it, or micromamba."
  export DERBY_TEST_MPIRUN
}

# Exports the path of MPICH's mpiexec. It has a folder of its own, since Debian's would become the system's mpirun.
need_mpich() {
  [[ ${DERBY_TEST_MPICH:-} ]] && return
  export DERBY_TEST_MPICH=$tools/mpich/bin/mpiexec
  [[ -x $DERBY_TEST_MPICH ]] || conda_env "$tools/mpich" mpich ||
    die "The cluster tests need MPICH. Install micromamba, or set DERBY_TEST_MPICH to the path of MPICH's mpiexec."
}

# Exports the folder that holds Debian's Slurm. It is only unpacked, because installing it would start services.
need_slurm() {
  local package packages=(slurmctld slurmd slurm-client slurm-wlm-basic-plugins)
  export DERBY_TEST_SLURM=$tools/slurm
  [[ -f $DERBY_TEST_SLURM/unpacked ]] && return
  have apt-get || die "The cluster tests need Debian or Ubuntu, for its Slurm."
  say "Unpacking ${packages[*]} into $DERBY_TEST_SLURM"
  mkdir -p "$DERBY_TEST_SLURM/packages/partial"
  apt-get update -qq >&2
  apt-get install -y -qq --download-only --reinstall --no-install-recommends \
    -o Dir::Cache::archives="$DERBY_TEST_SLURM/packages" "${packages[@]}" >&2
  for package in "$DERBY_TEST_SLURM"/packages/*.deb; do
    dpkg-deb --extract "$package" "$DERBY_TEST_SLURM"
  done
  touch "$DERBY_TEST_SLURM/unpacked"
}

# The GPU engine's tests take any adapter. Under Linux, Mesa's software one serves where there is no card.
need_vulkan() {
  [[ $OSTYPE != linux* ]] || compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null && return
  apt_install mesa-vulkan-drivers libvulkan1 || say "Mesa's Vulkan drivers are missing, so the GPU tests need a real card."
}
