# shellcheck shell=bash disable=SC2154
# The release archive behind `./dev dist`, which sets $root, $target and $binary.

# That of RHEL 8 and its relatives, which many clusters run.
oldest_glibc=2.28

# Fails unless the binary starts on $oldest_glibc with nothing else installed, and can load drivers there.
check_glibc() {
  local binary=$1 libraries versions name
  libraries=$(LC_ALL=C readelf --dynamic --wide "$binary" | sed -n 's/.*(NEEDED).*\[\(.*\)\]$/\1/p')
  [[ $libraries == *libc.so.6* ]] || die "$binary is not linked to glibc dynamically, so it could load neither NVML nor Vulkan."
  for name in $libraries; do
    case $name in
      libc.so.6 | libm.so.6 | libdl.so.2 | libpthread.so.0 | librt.so.1 | libutil.so.1 | ld-linux*) ;;
      *) die "$binary needs $name, which is not part of glibc." ;;
    esac
  done
  versions=$(LC_ALL=C readelf --version-info --wide "$binary" | sed -n 's/.* Name: \([^ ]*\) *Flags: .*/\1/p')
  for name in $versions; do
    if [[ $name != GLIBC_2.* ]] || ! version_at_least $oldest_glibc "${name#GLIBC_}"; then
      die "$binary needs $name, but must run on glibc $oldest_glibc."
    fi
  done
}

# pack BINARY NAME: prints the archive's path. Files keep their places, so that the manual's links work.
pack() {
  local binary=$1 name=$2 folder=$target/dist/$2
  rm -rf "$folder" "$folder.tar.gz"
  mkdir -p "$folder"/{assets/mnist,completions,scripts}
  cp -R "$binary" README.md LICENSE docs "$folder"
  cp assets/mnist/README.md "$folder/assets/mnist"
  cp -R scripts/jobs scripts/digit-derby.service "$folder/scripts"
  "$binary" completions bash >"$folder/completions/digit-derby.bash"
  "$binary" completions zsh >"$folder/completions/_digit-derby"
  "$binary" completions fish >"$folder/completions/digit-derby.fish"
  "$binary" completions powershell >"$folder/completions/digit-derby.ps1"
  chmod -R u=rwX,go=rX "$folder"
  # Unpacked by root, files would otherwise belong to whoever has the builder's user ID. COPYFILE_DISABLE keeps
  # macOS from adding its ._ files.
  local owner=(--owner=0 --group=0)
  [[ $OSTYPE != darwin* ]] || owner=(--uid 0 --gid 0)
  (cd "$target/dist" && COPYFILE_DISABLE=1 tar "${owner[@]}" --numeric-owner -czf "$name.tar.gz" "$name")
  rm -rf "$folder"
  echo "$folder.tar.gz"
}

dist() {
  cd "$root" || return
  local flavour='' host built version
  # A target folder of its own leaves the ordinary release build as it is.
  local options=(--locked --release --package digit-derby --target-dir "$target/dist")
  case $* in
    '') need_rust ;;
    --headless) need_native_rust; flavour=-headless; options+=(--no-default-features) ;;
    *) die "./dev dist takes no option but --headless." ;;
  esac
  host=$(rustc --print host-tuple)
  if [[ $host == *-linux-* ]]; then
    [[ $host == *-gnu ]] || die "The Linux archive needs a Rust for glibc, and this one is for $host."
    have readelf || die "Checking the binary needs readelf. Install binutils."
    need_zig
    [[ $flavour ]] || bundle
    say "Building digit-derby for glibc $oldest_glibc"
    # The empty flags outrank any of the user's, such as target-cpu=native.
    PATH=$tools/zig/bin:$PATH CARGO_ENCODED_RUSTFLAGS='' DERBY_EMBED_SITE=$target/web/site \
      cargo-zigbuild zigbuild "${options[@]}" --target "$host.$oldest_glibc"
    built=$target/dist/$host/release/digit-derby
    check_glibc "$built"
  elif [[ $flavour ]]; then
    cargo build "${options[@]}"
    built=$target/dist/release/${binary##*/}
  else
    build
    built=$binary
  fi
  version=$("$built" --version | cut -d' ' -f2)
  say "Packing the archive"
  pack "$built" "digit-derby-$version-$host$flavour"
}
