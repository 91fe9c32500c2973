//! Has the linker lay out a release build so that less of it is resident.

use std::env::var;
use std::process::Command;

/// See `install/hot_code.py`.
const SCRIPT: &str = include_str!("install/hot-code.ld");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name, value| var(name).is_ok_and(|it| it == value);
    // Not every linker reads such a script, so one that was chosen by hand is left alone.
    // Zig links our wheels.
    let is_zig = var("RUSTC_LINKER").is_ok_and(|linker| linker.contains("zigcc"));
    let has_own_linker = var("RUSTC_LINKER").is_ok() && !is_zig
        || var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    if !is("PROFILE", "release") || !is("CARGO_CFG_TARGET_OS", "linux") || has_own_linker {
        return Ok(());
    }
    // A build folder that is shared can outlast this checkout.
    let script = format!("{}/hot-code.ld", var("OUT_DIR")?);
    std::fs::write(&script, SCRIPT)?;
    println!("cargo::rustc-link-arg-bin=superqode=-T{script}");
    // The relocations, which every start reads, then take 20 KB instead of 1.2 MB.
    if !is_zig && var("HOST") == var("TARGET") && glibc_minor() >= Some(36) {
        println!("cargo::rustc-link-arg-bin=superqode=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

fn glibc_minor() -> Option<u32> {
    let printed = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    String::from_utf8(printed).ok()?.trim().split('.').nth(1)?.parse().ok()
}
